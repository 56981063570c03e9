// One connection of an INSTANTIATE to the target. Rows reach it as changes would: through TABLE, and then through MAP.
#pragma once

#include <atomic>

#include "admin/migration/pairing.h"
#include "extract/sources/source_snapshot.h"
#include "replicat/loads/side_session.h"

namespace redogate::admin {

class LoadSession final : private ChangeSink {
 public:
  LoadSession(const Pairing& pair, const extract::SourceSnapshot& source, std::size_t number,
              std::atomic<std::uint64_t>& rows);

  replicat::Target& target() { return side_.target(); }
  replicat::Router& router() { return side_.applier().router(); }
  Counts counts() const { return applied_.sum(); }

  replicat::SideSession& side() { return side_; }
  replicat::Applier& applier() { return side_.applier(); }

  // Each is one transaction of the target.
  void transact(const std::function<void()>& work) { side_.transact(work); }
  void copy(const std::function<void(ChangeSink&)>& read);

 private:
  void begin(const Transaction& transaction) override { side_.applier().begin(transaction); }
  void append(const Change& change, const TablePointer& owner) override;
  void append(const ObjectChange& change) override { side_.applier().add(change, {}); }
  void commit() override;

  const extract::SourceSnapshot& source_;
  std::atomic<std::uint64_t>& rows_;
  std::uint64_t uncounted_ = 0;
  DiscardFile discards_;
  Statistics captured_;
  Statistics applied_;
  replicat::SideSession side_;
  extract::TrailRouter tables_;
};

// DDL on the source has come between the snapshot and the reading of a table. A later snapshot will do.
struct SourceAltered : Error {
  explicit SourceAltered(const Error& error) : Error{error} {}
};

void read_piece(extract::TableReader& reader, const extract::SourceTable& table, const std::string& condition,
                ChangeSink& sink);

Path load_discard_file(const Pairing& pair);

}  // namespace redogate::admin
