#pragma once

#include <span>

namespace redogate::admin {

// The whole of rgsci's main(). It blanks the arguments that hold a password.
int run_shell(std::span<char*> arguments);

}  // namespace redogate::admin
