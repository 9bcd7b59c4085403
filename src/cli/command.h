// What a command of the program is made of. To add one, write one file that ends in
//
//   const bool kFooRegistered = RegisterCommand<FooCommand>("foo", "What it does, in a line");
#ifndef EXPANDER_CLI_COMMAND_H_
#define EXPANDER_CLI_COMMAND_H_

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "expander/error.h"

namespace expander::cli {

// One option or positional argument. It is plain data, so that only main.cc pays for the parser.
struct Option {
  // "-o,--output", or for a positional argument a name such as "IN".
  std::string names;
  // What the help calls the value, such as "FILE", unless there are choices.
  std::string value_name;
  // A bool is a flag, a number may not be negative, and a list grows with each use.
  std::variant<bool*, int64_t*, std::string*, std::vector<std::string>*> value;
  std::string help;
  bool required = false;
  std::vector<std::string> choices;
  // How one use can give a list several values: "A,B" or "A B".
  enum class Separator { kNone, kComma, kSpace } separator = Separator::kNone;
};
using Options = std::vector<Option>;

class Command {
 public:
  virtual ~Command() = default;

  virtual void Declare(Options& options) = 0;
  // Closes the command's help.
  virtual std::string Examples() const = 0;
  // False when a check failed. Bad input throws `Error`, and bad usage `UsageError`.
  virtual bool Run() = 0;
};

class UsageError : public Error {
 public:
  using Error::Error;
};

bool RegisterCommand(const char* name, const char* summary, std::unique_ptr<Command> command);

template <typename T>
bool RegisterCommand(const char* name, const char* summary) {
  return RegisterCommand(name, summary, std::make_unique<T>());
}

}  // namespace expander::cli

#endif  // EXPANDER_CLI_COMMAND_H_
