// Throw-away MariaDB servers on loopback. MYSQL_BIN names a folder with MySQL's programs to use instead.
#pragma once

#include "common/mysql/connection.h"
#include "tests/support/test_home.h"

namespace redogate::test {

class MysqlServer;

bool is_mariadb();

struct MysqlDatabase {
  MysqlServer* server;
  std::string name;

  std::string address() const;
  mysql::Connection connect() const;
  std::string sql(const std::string& statements) const;  // As Database::sql, in a strict session with ANSI_QUOTES.
};

class MysqlServer {
 public:
  explicit MysqlServer(std::vector<std::string> options = {});

  static MysqlServer& shared_source();  // For tests that leave the server as it is.
  static MysqlServer& shared_target();

  MysqlDatabase create(const std::string& setup = "", std::string name = "");
  std::uint16_t port() const { return port_; }
  Path data_folder() const { return folder_ / "data"; }
  std::vector<Path> logs() const;  // The oldest first.
  void start();
  void crash() { process_.reset(); }

 private:
  ScratchFolder folder_;
  std::vector<std::string> options_;
  std::uint16_t port_ = free_port();
  std::optional<Process> process_;
  int databases_ = 0;
};

inline const std::string kMysqlUser = " USERID root";
inline const std::string kDdl = "DDL INCLUDE MAPPED\n";

// The usual pair of a TestHome. With no MAP given, all tables of `schema` go to the target's database.
void add_mysql_extract(const TestHome& home, const MysqlDatabase& source, const std::string& more = "");
void set_mysql_extract(const TestHome& home, const MysqlDatabase& source, const std::string& more = "");
void add_mysql_replicat(const TestHome& home, const std::string& schema, const MysqlDatabase& target,
                        const std::string& more = "", const std::string& group = "rep");

// A MySQL source, and its first copy in PostgreSQL.
struct MysqlToPostgres {
  explicit MysqlToPostgres(const std::string& setup, const std::string& more = "",
                           MysqlServer& server = MysqlServer::shared_source());

  void catch_up() const {
    home.once("ext");
    home.once("rep");
  }
  std::string both(const std::string& query) const;  // Its rows. Throws unless both sides have the same.

  MysqlDatabase source;
  Database target;
  TestHome home;
};

}  // namespace redogate::test
