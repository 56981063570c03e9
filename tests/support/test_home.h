// A home with an extract `ext` that writes dirdat/aa and a replicat `rep` that reads it, run as an operator would.
#pragma once

#include "tests/support/cluster.h"

namespace redogate::test {

class TestHome {
 public:
  TestHome();
  ~TestHome();  // Kills what rgsci or the manager started.

  Path operator/(const Path& name) const { return folder_ / name; }
  const Path& path() const { return folder_.path(); }

  Outcome try_rgsci(const std::string& commands, std::vector<std::string> options = {}) const;
  std::string rgsci(const std::string& commands) const;  // Throws if one fails.
  bool shows(const std::string& group, const std::string& status) const;

  void extract_parameters(const Database& source, const std::string& more = "",
                          const std::string& tables = "TABLE public.*;") const;
  void replicat_parameters(const std::string& target, const std::string& more = "",
                           const std::string& maps = "MAP public.*, TARGET public.*;") const;
  std::string add_extract(const Database& source, const std::string& more = "",
                          const std::string& tables = "TABLE public.*;") const;
  void add_replicat(const std::string& target, const std::string& more = "",
                    const std::string& maps = "MAP public.*, TARGET public.*;") const;

  Launch daemon(const std::string& group,
                Variables variables = {}) const;  // With a FAULT_ variable, under the injector.
  Outcome try_once(const std::string& group, const Variables& variables = {}) const;
  std::string once(const std::string& group) const;      // Its messages. Throws if it fails.
  std::string abend_of(const std::string& group) const;  // Its one ERROR line. Throws unless it abends.

  std::string trail() const { return rgsci("DUMP TRAIL ./dirdat/aa, FORMAT JSON"); }
  std::vector<std::string> files_in(const std::string& folder) const {
    return local_file_system().list(folder_ / folder);
  }

 private:
  ScratchFolder folder_;
};

inline const std::string kPair = "REPLICAT rep, FROM EXTRACT ext";
inline const std::string kWait = "WAIT " + kPair + ", TIMEOUT 60 SECONDS";

inline const std::string kLedger = "CREATE TABLE ledger (id int PRIMARY KEY, note text);";
std::string ledger_rows(int first, int last);

// A type that no decoder knows, with the functions of int4.
inline const std::string kOddType = R"(
    CREATE TYPE odd; CREATE FUNCTION odd_in(cstring) RETURNS odd LANGUAGE internal STRICT IMMUTABLE AS 'int4in';
    CREATE FUNCTION odd_out(odd) RETURNS cstring LANGUAGE internal STRICT IMMUTABLE AS 'int4out';
    CREATE TYPE odd (INPUT = odd_in, OUTPUT = odd_out, LIKE = int4);)";

// Equal tables on two servers, and a pair between them.
struct Pair {
  explicit Pair(const std::string& extract_parameters = "", Cluster& sources = Cluster::shared_source(),
                const std::string& setup = kLedger);

  void catch_up() const;
  bool is_equal() const { return source.contents() == target.contents(); }
  void wait_until_equal() const {
    wait_for("the target to catch up", [&] { return is_equal(); });
  }
  void wait_until_captured() const;  // By a running extract.
  // The xid of a transaction that stays open on `connection`.
  std::string open_transaction(postgres::Connection& connection, const std::string& statements) const;

  Database source;
  Database target;
  TestHome home;
};

}  // namespace redogate::test
