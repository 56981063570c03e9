#include "extract/sources/mysql/events/gtid_set.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "common/base/text.h"
#include "common/mysql/connection.h"

namespace redogate::extract::binlog {
namespace {

constexpr std::uint64_t kLargestCount = std::uint64_t{1} << 62;
constexpr std::uint64_t kTaggedFormat = (std::uint64_t{1} << 56) | 1;

std::vector<std::string_view> parts_of(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(trim(text), separator)) parts.push_back(trim({part.begin(), part.end()}));
  return parts;
}

std::uint64_t number_in_gtid(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) throw Malformed{"a GTID has something else in place of a number"};
  return number;
}

std::string source_text(const std::string& source) {
  std::string text = mysql::to_hex(Bytes{source}.substr(0, kUuidBytes));
  for (const std::size_t place : {20U, 16U, 12U, 8U}) text.insert(place, 1, '-');
  return source.size() > kUuidBytes ? text + ':' + source.substr(kUuidBytes) : text;
}

}  // namespace

std::uint64_t read_serialized(ByteReader& reader) {
  const auto first = ByteReader{reader}.read<std::uint8_t>("a number");
  const auto size = static_cast<std::size_t>(std::countr_one(first)) + 1;
  if (size > sizeof(std::uint64_t)) return load<std::uint64_t>(reader.take(size, "a number").data() + 1);
  std::uint64_t value = 0;
  std::memcpy(&value, reader.take(size, "a number").data(), size);
  return value >> size;
}

GtidSet GtidSet::parse(std::string_view text, bool is_mariadb) {
  GtidSet set{is_mariadb};
  for (const std::string_view item : parts_of(text, ',')) {
    const std::vector<std::string_view> parts = parts_of(item, is_mariadb ? '-' : ':');
    if (parts.size() < 2 || (is_mariadb && parts.size() != 3)) throw Malformed{"a GTID lacks a part"};
    if (is_mariadb) {
      set.add({std::string{parts[0]}, number_in_gtid(parts[2]), static_cast<std::uint32_t>(number_in_gtid(parts[1]))});
      continue;
    }
    std::string digits{parts[0]};
    std::erase(digits, '-');
    std::string source = mysql::from_hex(digits).value_or("");
    if (source.size() != kUuidBytes) throw Malformed{"a GTID has no UUID"};
    for (const std::string_view part : parts | std::views::drop(1)) {
      if (part.empty() || !is_digit(part.front())) {
        source.replace(kUuidBytes, std::string::npos, part);
        continue;
      }
      const std::vector<std::string_view> ends = parts_of(part, '-');
      set.add(set.sources_[source], number_in_gtid(ends.front()), number_in_gtid(ends.back()));
    }
  }
  return set;
}

GtidSet GtidSet::of_mysql_event(Bytes body) {
  ByteReader reader{body};
  GtidSet set;
  const auto head = reader.read<std::uint64_t>("a number of GTID sources");
  const bool has_tags = head >> 56 != 0;
  for (std::uint64_t left = has_tags ? (head - kTaggedFormat) >> 8 : head; left > 0; --left) {
    std::string source{reader.take(kUuidBytes, "a UUID")};
    if (has_tags) source += reader.take(read_serialized(reader), "a tag");
    for (auto ranges = reader.read<std::uint64_t>("a number of GTID ranges"); ranges > 0; --ranges) {
      const auto first = reader.read<std::uint64_t>("a GTID");
      set.add(set.sources_[source], first, reader.read<std::uint64_t>("a GTID") - 1);
    }
  }
  return set;
}

GtidSet GtidSet::of_mariadb_event(Bytes body) {
  constexpr std::uint32_t kCountBits = 0x0FFFFFFF;
  ByteReader reader{body};
  GtidSet set{true};
  for (std::uint32_t left = reader.read<std::uint32_t>("a number of GTIDs") & kCountBits; left > 0; --left) {
    const std::string domain = std::to_string(reader.read<std::uint32_t>("a domain"));
    const auto server = reader.read<std::uint32_t>("a server's id");
    set.add({domain, reader.read<std::uint64_t>("a GTID"), server});
  }
  return set;
}

bool GtidSet::contains(const std::string& source, std::uint64_t first, std::uint64_t last) const {
  const auto found = sources_.find(source);
  if (found == sources_.end()) return false;
  const auto after = found->second.ranges.upper_bound(first);
  return after != found->second.ranges.begin() && std::prev(after)->second >= last;
}

bool GtidSet::contains(const Gtid& gtid) const { return contains(gtid.source, gtid.number, gtid.number); }

bool GtidSet::contains(const GtidSet& other) const {
  return std::ranges::all_of(other.sources_, [&](const auto& source) {
    return std::ranges::all_of(source.second.ranges,
                               [&](const auto& range) { return contains(source.first, range.first, range.second); });
  });
}

void GtidSet::add(Source& source, std::uint64_t first, std::uint64_t last) {
  if (first == 0 || first > last || last > kLargestCount || count_ > kLargestCount)
    throw Malformed{"a GTID's number is out of range"};
  auto range = source.ranges.upper_bound(first);
  if (range == source.ranges.begin() || std::prev(range)->second + 1 < first) {
    range = source.ranges.emplace(first, first - 1).first;
  } else {
    --range;
  }
  for (auto next = std::next(range); next != source.ranges.end() && next->first <= last + 1;
       next = source.ranges.erase(next)) {
    last = std::max(last, next->second);
    count_ -= next->second - next->first + 1;
  }
  count_ += std::max(last, range->second) - range->second;
  range->second = std::max(last, range->second);
}

void GtidSet::add(const Gtid& gtid) {
  if (is_mariadb_ && contains(gtid)) return;
  Source& source = sources_[gtid.source];
  source.server = gtid.server;
  add(source, is_mariadb_ ? 1 : gtid.number, gtid.number);
}

std::string GtidSet::text_of(const Gtid& gtid) const {
  return is_mariadb_ ? fmt::format("{}-{}-{}", gtid.source, gtid.server, gtid.number)
                     : fmt::format("{}:{}", source_text(gtid.source), gtid.number);
}

std::string GtidSet::text() const {
  std::vector<std::string> items;
  for (const auto& [name, source] : sources_) {
    if (is_mariadb_) {
      items.push_back(text_of({name, source.ranges.rbegin()->second, source.server}));
      continue;
    }
    items.push_back(source_text(name));
    for (const auto& [first, last] : source.ranges)
      items.back() += first == last ? fmt::format(":{}", first) : fmt::format(":{}-{}", first, last);
  }
  return join(items, ",");
}

std::string GtidSet::for_mysql_dump() const {
  const bool has_tags = std::ranges::any_of(sources_, [](const auto& one) { return one.first.size() > kUuidBytes; });
  ByteBuffer out;
  out.put<std::uint64_t>(has_tags ? kTaggedFormat | (sources_.size() << 8) : sources_.size());
  for (const auto& [name, source] : sources_) {
    out.append(Bytes{name}.substr(0, kUuidBytes));
    if (has_tags) out.put(static_cast<std::uint8_t>((name.size() - kUuidBytes) << 1));
    out.append(Bytes{name}.substr(kUuidBytes));
    out.put<std::uint64_t>(source.ranges.size());
    for (const auto& [first, last] : source.ranges) {
      out.put(first);
      out.put(last + 1);
    }
  }
  return std::string{out.view()};
}

}  // namespace redogate::extract::binlog
