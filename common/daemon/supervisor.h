// Talking to systemd. Outside a unit of Type=notify these do nothing.
#pragma once

#include <string_view>

namespace redogate::supervisor {

bool is_present();
void say_ready();
void say_status(std::string_view status);
void say_stopping();
void feed_watchdog();  // From the work loop only, as often as it likes.

}  // namespace redogate::supervisor
