#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "expander/expander.h"
#include "ir/verifier.h"
#include "ir/xir_lexer.h"
#include "ir/xir_literals.h"
#include "support/foreign_files.h"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

class Parser {
 public:
  Parser(std::string_view text, std::string_view file_name) : lexer_(text, file_name) {}

  Graph Parse() && {
    try {
      ParseHeader();
      ParseGraph();
    } catch (const SyntaxError&) {
      throw;
    } catch (const Error& error) {
      lexer_.FailAt(lexer_.peek().offset, error.what());
    }
    return std::move(graph_);
  }

 private:
  void ParseHeader() {
    if (!lexer_.Accept("xir")) lexer_.FailExpecting(Text("the header 'xir ", kXirVersion, "'"));
    if (lexer_.peek().kind != Token::Kind::kNumber) lexer_.FailExpecting("a format version");
    Require(lexer_.peek().text == Text(kXirVersion), "this file has format version ",
            lexer_.peek().text, ", but this release reads version ", kXirVersion);
    lexer_.Next();
  }

  void ParseGraph() {
    lexer_.Expect("graph");
    lexer_.Expect("@");
    graph_.name = lexer_.ExpectName("the graph's name");
    ParseArguments(graph_.body);
    if (lexer_.Accept("metadata")) graph_.metadata = ParseAttrs();
    ParseBody(graph_.body, 0);
    if (lexer_.peek().kind != Token::Kind::kEnd) lexer_.FailExpecting("the end of the text");
  }

  void ParseArguments(Block& block) {
    lexer_.Expect("(");
    lexer_.ParseList(")", [&] {
      const Token name = ExpectValueName();
      lexer_.Expect(":");
      block.arguments.push_back(Define(name, literals_.ParseType()));
    });
  }

  void ParseBody(Block& block, int depth) {
    lexer_.Expect("{");
    while (!lexer_.Accept("return")) {
      if (depth == 0 && lexer_.Accept("update")) {
        const ValueId input = ParseUse();
        lexer_.Expect("=");
        graph_.updates.push_back({input, ParseUse()});
      } else {
        ParseNode(block, depth);
      }
    }
    lexer_.ParseList("}", [&] {
      const ValueId result = block.results.emplace_back(ParseUse());
      if (depth > 0) return;
      graph_.output_names.push_back(lexer_.Accept("as") ? lexer_.ExpectName("the output's name")
                                                        : graph_.value(result).name);
    });
  }

  void ParseNode(Block& block, int depth) {
    const size_t start = lexer_.peek().offset;
    std::vector<Token> names;
    if (lexer_.peek().kind == Token::Kind::kValue) {
      lexer_.ParseList("=", [&] { names.push_back(ExpectValueName()); });
    }
    Operation node{.op = lexer_.ExpectName(names.empty() ? "a node or 'return'" : "an op name")};
    lexer_.Expect("(");
    lexer_.ParseList(")", [&] { node.operands.push_back(ParseOperand(block)); });
    if (lexer_.At("{")) node.attrs = ParseAttrs();
    std::string name = names.empty() ? node.op : names.front().text;
    if (lexer_.Accept("named")) name = lexer_.ExpectName("the node's name");
    node.provenance = std::make_shared<Provenance>(Provenance{std::move(name)});

    std::vector<TensorType> types(names.size());
    if (lexer_.Accept(":")) {
      for (size_t i = 0; i < types.size(); ++i) {
        if (i > 0) lexer_.Expect(",");
        types[i] = literals_.ParseType();
      }
    } else if (node.op == kConstantOp && types.size() == 1 && node.attrs.contains("value")) {
      types[0] = node.attrs["value"].as<Tensor>().type();
    }
    while (lexer_.Accept("^")) node.blocks.push_back(ParseBlock(depth + 1));
    for (size_t i = 0; i < names.size(); ++i) node.results.push_back(Define(names[i], types[i]));
    try {
      VerifyTypes(graph_, node);
    } catch (const Error& error) {
      lexer_.FailAt(start, error.what());
    }
    block.nodes.push_back(std::move(node));
  }

  Block ParseBlock(int depth) {
    Require(depth <= kMaxNesting, "sub-graphs nest deeper than ", kMaxNesting);
    const size_t outer = defined_.size();
    Block block{.name = lexer_.ExpectName("the block's name")};
    ParseArguments(block);
    ParseBody(block, depth);
    for (; defined_.size() > outer; defined_.pop_back()) visible_.erase(defined_.back());
    return block;
  }

  Attrs ParseAttrs() {
    Attrs attrs;
    lexer_.Expect("{");
    lexer_.ParseList("}", [&] {
      const size_t offset = lexer_.peek().offset;
      const std::string name = lexer_.ExpectName("an attribute's name");
      if (attrs.contains(name))
        lexer_.FailAt(offset, Text("the attribute ", name, " is given twice"));
      lexer_.Expect("=");
      attrs[name] = literals_.ParseAttr();
    });
    return attrs;
  }

  // A value, `_` for none, or a tensor literal, which becomes a constant of its own.
  ValueId ParseOperand(Block& block) {
    if (lexer_.Accept("_")) return kAbsent;
    if (lexer_.peek().kind != Token::Kind::kWord || !DTypeNamed(lexer_.peek().text))
      return ParseUse();
    const Attr value = literals_.ParseAttr();
    const ValueId id = graph_.AddValue({"", value.as<Tensor>().type()});
    block.nodes.push_back({std::string(kConstantOp), {}, {id}, {{"value", value}}});
    return id;
  }

  Token ExpectValueName() {
    if (lexer_.peek().kind != Token::Kind::kValue) lexer_.FailExpecting("a value such as %x");
    return lexer_.Next();
  }

  ValueId ParseUse() {
    const Token name = ExpectValueName();
    const auto found = visible_.find(name.text);
    if (found == visible_.end()) {
      lexer_.FailAt(name.offset,
                    Text("%", name.text, " is not defined", DidYouMean(name.text, defined_)));
    }
    return found->second;
  }

  ValueId Define(const Token& name, const TensorType& type) {
    const ValueId id = graph_.AddValue({name.text, type});
    if (!visible_.emplace(name.text, id).second) {
      lexer_.FailAt(name.offset, Text("%", name.text, " is defined twice"));
    }
    defined_.push_back(name.text);
    return id;
  }

  Lexer lexer_;
  LiteralParser literals_{lexer_};
  Graph graph_;
  std::unordered_map<std::string, ValueId> visible_;
  std::vector<std::string> defined_;
};

}  // namespace

absl::StatusOr<Graph> ParseXir(std::string_view text, std::string_view file_name) {
  return Catching([&] {
    RefuseUnlessText(text, file_name);
    Graph graph = Parser(text, file_name).Parse();
    const absl::Status status = Catching([&] { VerifyStructure(graph); });
    Require(status.ok(), file_name, ": ", std::string(status.message()));
    return graph;
  });
}

}  // namespace expander
