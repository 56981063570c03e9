// A table of the target that only this transaction sees, with some columns of one of its tables. Values reach it just
// as they would reach that, so one that the target's type would alter is refused.
#pragma once

#include "replicat/apply/router.h"
#include "replicat/targets/interface/target.h"

namespace redogate::admin {

class ScratchTable {
 public:
  ScratchTable(replicat::Target& target, std::string name, const replicat::TargetTable& like,
               std::vector<std::string> columns);

  static constexpr const char* kShapeColumn = "redogate_shape";

  const std::string& name() const { return sql_name_; }
  // The sets of columns that rows have values for. Each row has the number of its own.
  const std::vector<std::vector<std::string>>& shapes() const { return shapes_; }

  // These throw if the target does not take a value.
  // An image of the route's table. False if it has to be whole, and lacks one of the columns.
  bool add(const replicat::Route& route, Bytes image, bool must_be_whole);
  // A change of the route's table. An update of a row that is not there adds it.
  void play(const replicat::Route& route, Operation operation, Bytes old_image, Bytes new_image);
  void flush();

  void index(const std::vector<std::string>& key);

 private:
  struct Feed {
    TableDefinition definition;
    replicat::Columns places;  // In the route's images.
    std::unique_ptr<replicat::TargetTable> table;
    std::vector<std::string> images;
    std::string shape;
  };

  Feed& feed_of(const replicat::Route& route, const std::vector<bool>& is_known);
  void insert(const replicat::Step& step);

  replicat::Target& target_;
  std::string name_;
  std::string sql_name_;
  TableName stands_for_;
  std::vector<std::string> columns_;
  std::map<std::pair<const replicat::Route*, std::vector<bool>>, Feed> feeds_;
  std::map<const replicat::Route*, std::unique_ptr<replicat::TargetTable>> played_;
  std::vector<std::vector<std::string>> shapes_;
  std::size_t bytes_ = 0;
  std::vector<Value> values_;
  ByteBuffer image_;
};

}  // namespace redogate::admin
