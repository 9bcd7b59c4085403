// The codebooks that define GGUF's IQ formats. The numbers are ggml's (MIT licence),
// as ONNX 1.24 gives them.
#ifndef EXPANDER_EXPANDERS_ONNX_GGUF_CODEBOOKS_H_
#define EXPANDER_EXPANDERS_ONNX_GGUF_CODEBOOKS_H_

#include <array>
#include <string_view>
#include <vector>

namespace expander::gguf {

// An entry is `width` levels. Their ranks are the digits of numbers in base `radix`.
struct Codebook {
  int width;
  int radix;
  std::array<int, 8> levels;
  // Each half of an entry is one character: '#' plus its number, whose lowest digit comes first.
  std::string_view halves;

  std::vector<double> Values() const {
    std::vector<double> values;
    for (const char half : halves) {
      for (int i = 0, rest = half - '#'; i < width / 2; ++i, rest /= radix) {
        values.push_back(levels.at(rest % radix));
      }
    }
    return values;
  }
};

// clang-format off
inline constexpr Codebook kIq2Xxs = {8, 3, {8, 25, 43},
    R"~(##%#'#)#+#-#/#5#7#;#=#?#A#G#M#Q#S#Y#[#a#m#$$&$,$0$>$\$h$#%%%7%[%$&&&,&6&8&>&@&D&P&Z&\&b&)~"
    R"~(n&#'%')'5'C'W'Y'c'*(,(>(\(n(#)')))/);)?)A)G)I)_)&*>*%+/+$,&,,,6,>,P,\,b,f,#-)-5-G-O-Y-8.)~"
    R"~(B.#/)/5/9/E/Y/20R0#111$2&2,2>2Z2#3'3k3H4#5%5+5A5Q5Y5[5<6D6#7%7$8&8,8>8L8#9?9S9b:);5;e;A=)~"
    R"~($>&>,>2>6>8>>>D>L>P>Z>\>b>#?5?Q?Y?]?$@,@D@L@V@#A)A5AYAiA.B8B#C$D&D,D>DBD#EMEQE[EBFbF#G)G)~"
    R"~(-G3G5GYG_G&H@HnHcIbJdJ+K$LJL#M-M3MSM>N)O&P,P>PVP#QKQ2RPR#S'S,T.T\T@V#Y%Y+Y?Y[Y&Z2Z>Z-[$\)~"
    R"~(&\,\0\>\P\#]C]e]*^>^P^%_&`-a&b,b8b>blb1cYcBd#e7eAeHfZh5i%kGk]k*l#m2nGq&r)~"};

inline constexpr Codebook kIq2Xs = {8, 3, {8, 25, 43},
    R"~(##%#'#)#+#-#/#1#3#5#7#9#;#?#A#C#E#G#I#K#M#Q#S#Y#[#]#_#c#e#i#k#$$&$($*$,$.$0$2$4$6$8$>$@$)~"
    R"~(B$D$H$J$P$V$Z$\$b$#%%%'%)%-%/%5%?%A%G%K%Y%a%$&&&(&*&,&.&0&2&6&8&>&@&B&D&H&J&L&P&Z&\&b&#')~"
    R"~(%''')'-'/'5'?'A'G'Q'Y'$(&(,(:(>(@(\(#)%)')))+)-)/)5)9)?)A)G)M)Y)k)s)$*&*,*>*Z*`*#+5+;+g+)~"
    R"~(k+$,&,(,*,,,.,0,2,6,8,>,@,B,D,H,J,P,X,Z,\,b,#-%-'-)---/-5-?-A-G-Y-e-g-$.&.(.,.>.P.#/%/'/)~"
    R"~()/-///5/?/A/E/G/S/Y/$0&0,0>0#1/1E1$2&2,2.2>2J2^2#3'3U3H4r4#5%5'5)5+5-5/555?5A5G5Y5k5$6&6)~"
    R"~(,6>6D6T6#777Y7q7$8&8,8<8>8#9?9I9i9$:4:p:#;);+;5;K;_;m;V<b<)=5=[=_=a=$>&>(>*>,>.>0>2>6>8>)~"
    R"~(>>@>B>D>F>H>J>P>T>Z>\>b>#?%?'?)?-?/?5???A?G?Y?]?m?$@&@,@.@<@>@#A%A'A)A-A/A3A5A?AAAGAYAeA)~"
    R"~($B&B,B8B>BjB#C+CACGC$D&D,D>DBDJDRD#E-EAEGEWE&F#G%G'G)G-G/G5G;G?GAGGGYG$H&H,H0H>H@H#IAIsI)~"
    R"~($J&J,J6J>JPJZJlJ#K)KYK_K6LVLlL#M/M?MGMiM4N>N@N]O$P&P,P>PJPRP^PrP#Q8RFRdR#S1S,T>TBTnT$VXV)~"
    R"~(9W(XJXRX#Y%Y'Y)Y-Y/Y5Y=Y?YAYGYYY[YqYsY$Z&Z(Z,Z>ZHZNZ#[5[Y[[[k[q[$\&\,\.\0\>\P\`\#]A]o]2^)~"
    R"~(X^#_)_9_O_Y_[_q_(`7aYa_agaqa$b&b,b>bLb\b#c7cScLd`d#e'eAeGeMe<fbfdf?gHhphEi0jPj#k%k)k+k5k)~"
    R"~(=kkkHlNlpl#m%m)m=mYmkm>nfnTphp+q5q7q;qkqqq&r\r^r;s=scsss)~"};

inline constexpr Codebook kIq2S = {8, 3, {8, 25, 43},
    R"~(##%#'#)#+#-#/#1#3#5#7#9#;#?#A#C#E#G#I#K#M#Q#S#U#W#Y#[#]#_#c#e#k#o#s#$$&$($*$,$.$0$2$6$8$)~"
    R"~(>$@$B$D$H$J$L$N$P$T$V$Z$\$b$d$f$l$n$#%%%'%)%-%/%5%=%?%A%C%E%G%K%Y%]%a%e%m%$&&&(&*&,&.&0&)~"
    R"~(2&6&8&:&<&>&@&B&D&F&H&J&L&N&P&R&T&Z&\&^&`&b&f&h&l&n&#'%''')'+'-'/'1'3'5'9';'?'A'C'E'G'I')~"
    R"~(K'M'Q'S'Y'[']'_'c'e'k'$(&(((*(,(0(>(B(D(H(J(P(Z(\(b(#)%)')))-)/)1)3)5)9)=)?)A)C)E)G)I)K))~"
    R"~(M)Q)S)Y)])e)s)$*&*,*.*0*2*6*>*B*D*H*J*P*Z*b*#+-+/+7+;+=+G+i+$,&,(,*,,,.,0,2,6,8,:,>,@,B,)~"
    R"~(D,H,J,L,N,P,R,T,V,Z,\,^,b,f,h,l,n,#-%-'-)-+---/-1-3-5-7-9-;-?-A-C-E-G-I-K-M-Q-S-Y-[-]-_-)~"
    R"~(c-e-$.&.*.,.0.6.8.>.B.H.J.Z.\.b.#/%/'/)/-///1/3/5/9/;/?/A/C/E/G/I/K/M/Q/S/Y/[/]/_/c/e/k/)~"
    R"~($0&0(0*0,0.000206080>0@0B0D0H0J0P0Z0\0b0#1'1)1-1/151?1A1G1Y1s1$2&2(2*2,2022262>2@2B2D2H2)~"
    R"~(J2P2Z2\2#3%3'3)3-3/353?3A3G3W3m3&4,4>4L4#5%5'5)5-5/515355595=5?5A5G5I5K5S5Y5a5e5s5$6&6,6)~"
    R"~(.60666>6@6B6H6J6P6Z6\6b6#7+777;7=7A7G7_7a7q7$8&8(8*8,808286888>8@8B8D8H8J8P8Z8\8b8#9'9)9)~"
    R"~(-9/959?9A9G9U9Y9$:&:,:>:N:#;';-;/;?;A;G;a;s;$<&<,<f<+=7=S=_=a=$>&>(>*>,>.>0>2>4>6>8>:>>>)~"
    R"~(@>B>D>F>H>J>L>N>P>R>T>Z>\>b>f>h>l>n>#?%?'?)?-?/?1?3?5?7?9???A?C?E?G?I?K?M?Q?S?Y?[?]?_?c?)~"
    R"~(e?k?$@&@,@.@0@2@8@>@B@D@H@J@P@Z@\@#A%A'A)A+A-A/A1A3A5A7A9A;A?AAACAEAGAIAKAMAQASAYA[A]A_A)~"
    R"~(cAeAkA$B&B(B*B,B.B0B2B6B8B>B@BBBDBHBJBPBXBZB\BbB#C%C'C)C-C/C5C?CACGCYCoC$D&D*D,D.D0D2D6D)~"
    R"~(8D>D@DBDDDHDJDPD\DbD#E%E'E)E-E/E5E?EAEGEYEgE$F&F,F>F#G%G'G)G-G/G1G3G5G7G9G;G?GAGCGEGGGIG)~"
    R"~(KGMGQGSGYG[G]G_GcGeG$H&H(H*H,H.H0H2H6H8H>H@HBHDHHHJHPHZH\HbH#I'I)I-I/I5I?IAIGIWIYI$J&J(J)~"
    R"~(*J,J.J0J2J6J8J>J@JBJDJHJJJPJZJ\JbJ#K%K'K)K-K/K5K?KAKGKYK$L&L,L:L>L#M%M'M)M-M/M5M?MAMGMOM)~"
    R"~(YM$N&N,N>N#O3O]OqO$P&P(P,P.P0P2P6P8P>PBPDPHPJPPP\PbP#Q%Q'Q)Q-Q/Q5Q?QAQGQYQiQ&R,R>RLRlR#S)~"
    R"~('S)S-S/S5S?SASGSYS$T&T,T>TFTVTdT#UeU$V&V,VTVhV#W=W@XlX#Y%Y'Y)Y-Y/Y3Y5Y9Y?YAYGYIYKYMYQYYY)~"
    R"~(]YcYeY$Z&Z*Z,Z.Z0Z2Z6Z8Z>Z@ZBZDZHZJZZZ\ZbZrZ#['[+[-[/[?[A[G[$\&\(\*\,\.\0\2\6\>\@\B\D\H\)~"
    R"~(J\P\Z\\\b\#]%]'])]-]/]5]?]A]G]Y]a]$^&^,^<^>^#_'_-_/_?_A_G_m_$`&`>`T`7aMaOa[ama$b&b*b,b.b)~"
    R"~(0b2b8b>b@bBbDbHbJbPbZb\bbb#c'c-c/c?cAcGcOc$d&d,d>dpd#e%e'e)e-e/e5e?eAeGeYege$f&f,f>fhflf)~"
    R"~(#gCgSg$h&h,h:h>hrh#iEiIibj#k'k+k/k7k=k?kAkGkmksk>lTl%m+m7m;m=m[m_mamqm$n&n,n>n`nnn#o3oHp)~"
    R"~(+q;qmqJr^r)s+s5s7s;s_sss)~"};

inline constexpr Codebook kIq3Xxs = {4, 8, {4, 12, 20, 28, 36, 44, 52, 62},
    R"~(##%#'#,#.#2#3#5#<#E#^#`#$$&$+$-$4$8$;$=$D$O$[$#%%%'%,%3%5%<%>%B%L%R%`%$&*&+&-&8&[&.'B'G')~"
    R"~(R'^'`'$(*(=(M(@)W)+*/*1*F*T*$+&+++-+4+6+;+=+?+J+K+#,%,,,3,5,$-&-+---4-;-]-#.%.3.<.I.Y.$/)~"
    R"~((/K/3070I0\0(152C2#3%3,3.3335393<3E3$4&4(4+4-444;4V4Z4[4#5%5,5253555B5C5P5$6+6/6[6_6@7N7)~"
    R"~(&8:8D8_8$:&:1:H:$;+;-;4;6;K;X;];#<%<3<<<G<I<$=&=+=8=M=]=,>>>;?J?]?#@)@5@P@/AAAVA>BSB'C2C)~"
    R"~(@CBCNCRC_D3EBECESEYE*FHF'GLGWG8HFH[H(J+J-J;J-KDK[K#L)L9LPL/M=M]M%NNN+O6O:O]O%P<PKQ7RER7S)~"
    R"~(GSISWS4TTT2UWU;VAVGW(XMX>Y&Z4Z&[([*[+[=[M[9\C\-]H]M]#^0^>^S^4_D_#`%`7`;a)~"};

inline constexpr Codebook kIq3S = {4, 8, {1, 3, 5, 7, 9, 11, 13, 15},
    R"~(##$#%#(#*#+#,#-#/#1#3#4#8#>#C#E#H#J#L#N#S#U#\#_#b##$$$%$'$+$,$0$3$6$:$<$@$G$T$X$]$#%$%(%)~"
    R"~(*%+%.%1%4%8%;%?%E%H%J%L%N%[%^%&&,&0&3&5&<&>&A&G&K&M&Z&\&`&#'.'2'4'7'='C'F'L'['%('(3(5(9()~"
    R"~(>(D(H(J(Y(^()),).)<)M)\)#*%*'*3*5*9*>*K*O*#+$+%+'+++,+.+0+2+3+5+<+?+A+O+Q+T+]+#,$,&,),+,)~"
    R"~(/,4,;,>,D,K,M,[,a,#---0-2-3-7-=-C-F-P-S-]-$.'.*.+...4.:.;.?.D.U.[.&/(/-///</>/E/I/K/O/$0)~"
    R"~(+0.040;0=0L03171:1G1I1$2&2+2-242@2D2U2[2#3$3&3(3*3+3-3/3134363:3;3=3D3F3H3K3M3Z3[3^3`3#4)~"
    R"~(%4+4.4245484<4?4E4L4$5'5*54565;5B5D5N5R5\5_5#6%6(6,65676<6>6E6K6Y6$7*73767=7@7D7]7`7'8,8)~"
    R"~(58B8C8N8[8#9%9*949P9T9(:,:9:;:F:K:%;,;.;0;2;5;<;>;@;E;G;J;L;V;\;$<&<(</<4<6<C<S<]<a<#=-=)~"
    R"~(3===?=K=$>+>/>4>6>:>;>D>F>J>P>^>&?,?1?5?<?M?S?W?$@+@-@8@=@G@Q@^@1ADA$B&B3B5B@B#C'C-C3C7C)~"
    R"~(:C=CDCKC[C%D*D,D.D5D;D@DFDLDPD$E&E+E0E4E>ECEREUE[E'F,F.F3F5F<F@F#G%G7GBGCG\G(H*H4HUH.I?I)~"
    R"~(SI+J0J;JFJLJ%K+K/K5KCKGKJKMKYK_K$L&L(L-L4L=L]L#M,M6M;MAMNM%N*N+N:NGNLNXN^N$O'O3O=OIO-P9P)~"
    R"~(LPNPEQ%R'R5R,S.S0S<S>SSS#T3T:TWT-U?UEUPUUU[U#V/V4VCV8WFWUW#X&X?XSX(YCY,Z.Z#['[*[3[5[A[C[)~"
    R"~(O[U[%\,\7\F\H\$]']+]1]4];]L]%^=^@^N^$_(_._3_K_5`E`%a<a#b)~"};

inline constexpr Codebook kIq1 = {8, 3, {-1, 0, 1},
    R"~(##%#'#)#+#-#0#5#7#;#=#B#H#J#L#T#Y#[#_#a#f#k#m#q#s#&$'$-$/$1$3$4$9$?$C$E$I$K$O$Q$S$U$V$]$)~"
    R"~(c$e$g$o$#%%%)%+%0%5%7%;%=%B%H%N%S%W%Y%[%_%a%c%f%i%k%m%q%s%-&/&1&9&?&E&K&O&S&T&c&i&o&$'&')~"
    R"~(''('0'2'4'<'>'B'F'G'H'J'K'L'N'P'R'T'V'X'Z'c'f'h'j'l'n'o'p'r'/(3(?(A(G(I(K(M(P(Q(U(W(](c()~"
    R"~(e(i(#)%)))+)0)5)7);)=)B)H)L)T)Y)[)_)a)f)k)m)q)s)'*-*/*3*8*9*?*G*H*K*Q*S*W*c*e*g*i*o*#+%+)~"
    R"~()+++0+5+7+;+=+B+H+N+Q+T+Y+[+]+_+a+f+k+m+q+s+,,-,/,3,8,9,?,A,G,K,M,Q,S,T,W,c,e,g,l,o,$-&-)~"
    R"~((-*-,-.-0-2-6-8-<-B-F-G-H-I-J-K-L-N-P-T-\-d-f-l-n--./.1.9.>.C.E.I.K.M.O.S.U.].c.e.g.o.$/)~"
    R"~((/*///0/2/3/6/:/?/B/C/D/F/H/J/K/L/N/R/T/V/\/`/b/e/f/h/i/j/l/n/o/r/%0'0+0-0/0001030507090)~"
    R"~(;0=0?0A0B0C0H0I0J0K0L0N0O0Q0S0T0U0W0Y0[0\0]0_0a0b0c0e0f0g0i0j0k0m0o0$1&1'1(10111214161:1)~"
    R"~(>1@1A1B1D1F1H1K1L1M1N1Q1S1T1V1W1X1^1a1d1f1n1r1-21292?2A2C2E2G2K2M2O2P2Q2S2U2W2]2c2e2o2,3)~"
    R"~(.303436393@3A3B3D3H3J3K3L3N3O3P3T3X3`3c3d3f3h3l3p3r3*41484:4A4C4E4G4I4K4M4Q4U4W4]4c4g4j4)~"
    R"~(#5%5)5+505557595;5=5B5H5N5Q5T5Y5[5_5a5f5k5m5o5q5s5'6-6/63696@6A6E6K6M6O6Q6S6T6U6]6b6g6i6)~"
    R"~(o6$7)7+7-7075777;7=7B7H7L7N7T7Z7_7a7c7f7k7m7q7s7'8/8183898A8B8C8E8I8K8M8O8U8]8c8e8i8l8o8)~"
    R"~(*90969<9>9B9D9H9J9K9N9R9T9V9`9b9e9f9h9j9l9n9p9r9':,:.:3:9:?:E:K:P:Q:W:\:^:b:j:#;%;);+;0;)~"
    R"~(5;7;;;=;B;H;J;T;Y;[;_;a;k;m;q;s;*<-</<3<9<C<E<I<K<Q<S<U<W<]<b<g<i<n<o<#=%=)=+=5=7=;===B=)~"
    R"~(H=L=N=T=Y=[=_=a=f=k=m=q=s='>->1>9>E>I>K>M>O>Q>S>U>e>i>l>p>#?$?&?(?*?.?0?1?2?4?6?:?<?B?D?)~"
    R"~(F?H?J?K?L?N?O?T?V?X?Z?\?^?b?d?f?k?l?m?'@-@/@1@9@?@I@K@O@S@W@`@e@o@$A0A3A<ABADAFAHAJAKALA)~"
    R"~(QARATAVAXAZA^A`AbAdAfAkAlArA$B%B'B+B-B/B0B1B3B5B9B=B?BABBBCBEBGBHBJBKBLBMBNBQBSBTBUBWB[B)~"
    R"~(\B]B_BcBeBfBgBiBjBoBqBsB$C'C*C/C0C2C4C6C8C<C>C@CBCDCGCHCICKCLCNCRCTCVCZC]CaCeCfClCnCpC'D)~"
    R"~(-D0D4D9D@DEDGDKDMDQDSDUDWD]DcDeDgDiDoD$E'E(E+E,E/E0E2E6E8E:E>EBEFEHEIEJEKELENEPERETEUEXE)~"
    R"~(^E`EdEfEgEhElEnEpErE1FAFCFEFKFMFOFSFWFeFoF$G&G'G(G*G.G0G4G6G8G<G>GBGDGHGJGKGLGNGTGVG^G`G)~"
    R"~(fGhGkGlGpGrG'H)H*H+H-H/H0H1H2H3H5H9H:H;H=H?HAHBHCHEHGHHHIHJHKHLHMHNHOHQHSHTHUHWH[H]HcHeH)~"
    R"~(fHgHiHkHoHsH$I(I.I0I4I6I8I@IBIFIHIJIKILINIRITI]IbIdIfIiIjInI&J'J-J/J0J1J2J3J6J9J;J=J?JAJ)~"
    R"~(BJCJEJFJGJHJJJKJLJMJNJOJQJRJSJTJUJWJYJ_JaJcJeJfJgJiJlJnJoJsJ$K%K&K'K(K*K,K-K.K/K0K1K3K4K)~"
    R"~(6K8K9K:K<K>K?K@KAKBKCKDKEKGKHKIKJKKKLKMKNKOKPKQKSKTKUKVKWKXKZK\K]K`KaKbKcKeKfKgKhKiKlKnK)~"
    R"~(oKpKrK#L$L%L&L(L)L*L-L/L0L2L3L5L6L7L8L9L:L;L<L?LBLCLDLELFLGLHLILJLKLLLMLNLOLQLSLTLWL[L]L)~"
    R"~(^L_L`LaLcLfLjLmLoLpLqLrL&M'M(M*M,M0M2M6M=MBMDMFMHMJMKMLMMMNMPMRMSMTM[M`MbMdMfMhMlMrM$N%N)~"
    R"~('N+N-N/N0N1N3N9N?NANBNCNENGNHNINJNKNLNMNNNONQNSNTNUNWNZN]N`NcNeNfNgNhNiNoN&O)O0O4O5O9O:O)~"
    R"~(<OBODOEOHOKOLOMONOROTOVOXOZOaOdOfOgOhOjOlO'P/P1P3P9PAPGPKPLPMPOPQPSPUPWPZPgPoP$Q&Q(Q*Q.Q)~"
    R"~(0Q6Q7Q:Q<QBQEQHQKQLQNQTQUQXQ\QaQdQfQlQpQrQ-R1R3R>R?RCRKRLRMRPR]RcRgRoR-S.S0S1S4S6S:S<S>S)~"
    R"~(@SBSDSFSHSJSKSLSNSOSPSRSTS\S]S`SbSdSeSfSgShSjSlSnSrS'T)T+T-T0T1T3TATBTCTETGTHTJTKTLTNTQT)~"
    R"~(STTTUTWT^T`TaTcTfTgTiTjTmToTpTqT%U*U0U5U:U;U<U>UBUDUFUHUJUKULUMUOUPUTUVUYU[U]UaUeUgUhUiU)~"
    R"~(kUnUpUsU1V3V9V?VIVKVOVQVWV]VcVhVpV$W&W,W0W6W8W:W<W>W?WBWCWDWHWJWKWLWNWPWTWXW[W\WaWfWlWnW)~"
    R"~(oWrW-X1X2X?XAXEXGXKXMXOXSXTXWX^XeXhXjXpX#Y%Y)Y+Y5Y7Y;Y=YBYGYHYJYLYNYTYYY[Y_YaYfYkYmYqYsY)~"
    R"~('Z-Z/Z1Z3Z9Z?ZAZEZGZIZKZLZMZNZSZUZWZ]Z`ZeZgZiZoZ#[%[)[+[0[5[7[;[=[H[J[N[T[Y[[[_[a[f[k[m[)~"
    R"~(q[s[/\3\?\A\H\K\O\Q\S\W\e\i\$]*].]0]4]:]<]>]?]B]D]H]J]K]L]N]O]T]U]V]X]Z]\]^]`]b]d]f]h]p])~"
    R"~(-^1^3^9^?^A^E^F^G^K^N^O^Q^U^X^]^c^j^n^#_%_)_+_0_5_7_;_=_?_B_H_J_N_T_W_Y_[___a_f_k_m_q_s_)~"
    R"~('`(`-`/`1`9`?`A`C`E`G`I`K`O`Q`S`]`g`i`o`#a%a)a+a0a5a7a;a=aBaHaJaLaYa[a_aaafakamaqasa'b-b)~"
    R"~(1b2b3b9b?bCbEbKbMbObWbXb]bcbebgbibob$c&c(c*c,c0c2c4c6c8c:c<c>cBcGcHcJcKcLcNcRcTc\c^cdcfc)~"
    R"~(hclcncpcrc'd-d/d3d9dAdCdEdGdIdKdMdUdWd]dedgdrd$e&e(e,e0e2e:e>eFeHeJeKeLeMeNePeQeReTe\e^e)~"
    R"~(deeefehelere#f'f)f+f,f-f/f0f1f3f6f9f<f=f?fAfBfCfEfGfHfIfJfKfLfMfNfOfQfSfTfUfWfZf]f_fcfdf)~"
    R"~(efffgfifjfkfmfofqfsf$g&g,g0g3g5g:g<gBgDgEgHgIgKgLgNgTgVg[g\g`gagdgegfgngpgrg'h1h3h9h?hCh)~"
    R"~(GhIhKhLhOhShTh]hchghihoh&i(i*i,i.i0i2i4i5i6i8i:i>i@iBiDiFiHiJiKiLiNiRiTiUiXiZi\ibidifiji)~"
    R"~(lipi'j0j9jAjCjEjGjKjMjQj]jcjejfjgj#k%k)k+k0k5k7k;k=kBkHkJkLkNkYk[k_kakfkkkmkqksk'l*l-l/l)~"
    R"~(1l3l4lClElHlKlMlOlQlSl]lbldlglil%m)m+m,m3m7m;m=mBmHmLmNmTmYm[m_mamfmkmmmqmsm3n9n?nAnGnJn)~"
    R"~(KnMnOnQnTnUnVnWn]n(o*o,o.o0o2o:o<o@oBoHoJoKoLoNoToXoZo\o]o^o`odofoho'p-p1p4p6p9pApCpFpIp)~"
    R"~(KpLpMpPpRp^pbpfpgpiplpnppp#q%q)q+q5q7q;q=qHqJqLqNqYq[q_qaqfqkqmqqqsq'r/r3r6r9r?rGrKrOrQr)~"
    R"~(UrWrbrgr#s%s)s+s5s7s;s=sHsJsLsYs[s_sasfsksmsqsss)~"};
// clang-format on

}  // namespace expander::gguf

#endif  // EXPANDER_EXPANDERS_ONNX_GGUF_CODEBOOKS_H_
