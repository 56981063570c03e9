// Once a process handles rows that are encrypted in a trail, the text that it stores is encrypted too, since any
// message may quote a row. Any thread may call these.
#pragma once

#include <functional>
#include <string>

#include "common/base/bytes.h"

namespace redogate::secrecy {

void begin(const std::string& master_key);  // An empty name changes nothing.
void end();
bool is_on();

// `text` itself, or under secrecy "[encrypted BASE64]". Throws if the master key cannot be had.
std::string conceal(Bytes text);

// `text` with each concealed part in clear, as `show` gives it. A part that no key of this home opens says so.
std::string reveal(std::string_view text, const std::function<std::string(std::string_view)>& show);

// For bytes that are concealed as a whole or not at all. Throws an Error for a missing key, and Malformed for damage.
bool is_concealed(Bytes stored);
std::string reveal_whole(Bytes stored, std::string_view where);

// Names are no secret, so a concealed message can still say which tables it is about.
void note_table(std::string name);
std::string tables_named_in(std::string_view text);

}  // namespace redogate::secrecy
