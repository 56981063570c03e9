#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace redogate {

using Duration = std::chrono::microseconds;
using Timestamp = std::chrono::sys_time<Duration>;      // Wall-clock time: for people, and for what is stored.
using Instant = std::chrono::steady_clock::time_point;  // For deadlines.

inline Timestamp wall_clock() { return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()); }
inline Instant steady_clock() { return std::chrono::steady_clock::now(); }

// PostgreSQL counts time from here.
inline constexpr Timestamp kPostgresEpoch{std::chrono::seconds{946'684'800}};

std::string format_local_time(Timestamp time);   // 2025-03-01 08:00:00
std::string format_duration(Duration duration);  // 31:10:44; hours go past 24

std::optional<Timestamp> parse_local_time(const std::string& text);  // The time, or its seconds, may be left out.

}  // namespace redogate
