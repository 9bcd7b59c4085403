// Parses the command line, runs the chosen command, and turns its outcome into an exit status.
#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <system_error>
#include <type_traits>
#include <utility>

#include "CLI/CLI.hpp"
#include "cli/command.h"
#include "expander/expander.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kBadUsage = 2 };

struct Entry {
  std::string summary;
  std::unique_ptr<Command> command;
};

std::map<std::string, Entry>& Commands() {
  static auto* commands = new std::map<std::string, Entry>;
  return *commands;
}

std::string CheckCount(const std::string& text) {
  int32_t count = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  const bool valid = stop == end && error == std::errc() && count >= 0;
  return valid ? "" : Text("expected a whole number from 0 up, but found ", Quoted(text));
}

void AddOption(CLI::App& app, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.value)) {
    app.add_flag(option.names, **flag, option.help);
    return;
  }
  CLI::Option* added = std::visit(
      [&](auto* value) { return app.add_option(option.names, *value, option.help); }, option.value);
  added->type_name(option.value_name)->required(option.required);
  added->allow_extra_args(option.separator == Option::Separator::kSpace);
  if (option.separator == Option::Separator::kComma) added->delimiter(',');
  if (std::holds_alternative<int64_t*>(option.value)) added->check(CheckCount);
  if (!option.choices.empty()) {
    added->check(CLI::IsMember(option.choices).description(""));
    added->type_name(Join(option.choices, "|"));
  }
}

int ReportBadUsage(const CLI::App& app, const std::string& message) {
  const auto chosen = app.get_subcommands();
  std::cerr << "error: " << message << "\nSee 'expander "
            << (chosen.empty() ? "" : chosen.front()->get_name() + " ") << "--help'.\n";
  return kBadUsage;
}

std::string UnknownCommandMessage(const std::string& word) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : Commands()) names.push_back(name);
  return Text("there is no command ", Quoted(word), DidYouMean(word, names));
}

// The parser's own message lists every stray word, last first, and suggests nothing.
void RefuseStrayWords(const CLI::App& parser) {
  const std::vector<std::string> stray = parser.remaining();
  const auto word = std::ranges::find_if(stray, [](const std::string& w) { return w != "--"; });
  if (word == stray.end()) return;
  std::vector<std::string> names;
  for (const CLI::Option* option : parser.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  throw UsageError(word->starts_with('-') ? Text(parser.get_name(), " has no option ",
                                                 Quoted(*word), DidYouMean(*word, names))
                                          : Text("did not expect ", Quoted(*word)));
}

bool RunCommand(Command& command, const std::vector<std::string>& plugins) {
  for (const std::string& plugin : plugins) ThrowUnlessOk(LoadPlugin(plugin));
  const bool passed = command.Run();
  if (std::fflush(stdout) != 0) {
    Fail("cannot write to standard output: ", std::generic_category().message(errno));
  }
  return passed;
}

int Main(int argc, char** argv) {
  CLI::App app(
      "Expands tensor operators into a target's primitives, and runs them as fused kernels.",
      "expander");
  app.set_version_flag("--version", "expander " EXPANDER_VERSION);
  app.require_subcommand(1);
  app.footer("Exit status: 0 done, 1 bad input or a failed check, 2 bad usage.");
  std::vector<std::string> plugins;
  for (const auto& [name, entry] : Commands()) {
    CLI::App& parser = *app.add_subcommand(name, entry.summary);
    parser.allow_extras();
    Options options;
    entry.command->Declare(options);
    options.push_back({"--plugin", "LIB", &plugins, "Load a shared library of expanders"});
    for (const Option& option : options) AddOption(parser, option);
  }

  try {
    if (argc > 1 && argv[1][0] != '-' && !Commands().contains(argv[1])) {
      throw UsageError(UnknownCommandMessage(argv[1]));
    }
    app.parse(argc, argv);
    const CLI::App& chosen = *app.get_subcommands().front();
    RefuseStrayWords(chosen);
    return RunCommand(*Commands().at(chosen.get_name()).command, plugins) ? kDone : kFailed;
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    // Not as a footer, whose lines newer versions of CLI11 fill and break.
    for (const CLI::App* chosen : app.get_subcommands())
      std::cout << "Examples:\n" << Commands().at(chosen->get_name()).command->Examples() << '\n';
    return kDone;
  } catch (const CLI::ParseError& error) {
    return ReportBadUsage(app, error.what());
  } catch (const UsageError& error) {
    return ReportBadUsage(app, error.what());
  } catch (...) {
    std::cerr << "error: " << CurrentExceptionStatus().message() << '\n';
    return kFailed;
  }
}

}  // namespace

bool RegisterCommand(const char* name, const char* summary, std::unique_ptr<Command> command) {
  return Commands().try_emplace(name, Entry{summary, std::move(command)}).second;
}

}  // namespace expander::cli

int main(int argc, char** argv) {
  // A write past the file size limit then fails like one to a full disk, and its draft is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  return expander::cli::Main(argc, argv);
}
