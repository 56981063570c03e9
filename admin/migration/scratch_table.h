// A temporary table of the target, with some columns of one of its tables. Values reach it just as they would reach
// that.
#pragma once

#include "replicat/apply/router.h"
#include "replicat/apply/workbench.h"

namespace redogate::admin {

class ScratchTable {
 public:
  ScratchTable(replicat::Target& target, std::string name, const replicat::TargetTable& like,
               std::vector<std::string> columns);

  const std::string& name() const { return name_; }
  // An image of the route's table. False if it has to be whole, and lacks one of the columns.
  bool add(const replicat::Route& route, Bytes image, bool must_be_whole);
  void flush();  // Throws if the target does not take a value.

 private:
  struct Feed {
    TableDefinition definition;
    replicat::Columns places;  // In the route's images.
    std::unique_ptr<replicat::TargetTable> table;
    std::vector<std::string> images;
  };

  Feed& feed_of(const replicat::Route& route);

  replicat::Target& target_;
  std::string name_;
  TableName stands_for_;
  std::vector<std::string> columns_;
  std::map<const replicat::Route*, Feed> feeds_;
  std::size_t bytes_ = 0;
  std::vector<Value> values_;
  ByteBuffer image_;
};

}  // namespace redogate::admin
