add_library(redogate_replicat STATIC
  apply/applier.cpp
  apply/batch.cpp
  apply/binding.cpp
  apply/change_view.cpp
  apply/conflicts.cpp
  apply/ddl_applier.cpp
  apply/error_policy.cpp
  apply/object_applier.cpp
  apply/planner.cpp
  apply/router.cpp
  apply/row_applier.cpp
  apply/serial_applier.cpp
  feeds/catalog.cpp
  feeds/feed_tables.cpp
  feeds/housekeeper.cpp
  feeds/inventory.cpp
  feeds/materialized_views.cpp
  feeds/postgres_functions.cpp
  feeds/subscriptions.cpp
  feeds/view_query.cpp
  feeds/view_storage.cpp
  loads/loads.cpp
  loads/side_session.cpp
  loads/special_run.cpp
  parallel/crew.cpp
  parallel/dependencies.cpp
  parallel/dispatcher.cpp
  run/checkpoint.cpp
  run/collision_requests.cpp
  run/error_queue.cpp
  run/map_checks.cpp
  run/replicat.cpp
  run/replicat_group.cpp
  run/reposition.cpp
  run/session.cpp
  run/trace_requests.cpp
  targets/kafka/connect_shapes.cpp
  targets/kafka/connect_times.cpp
  targets/kafka/connect_types.cpp
  targets/kafka/debezium_format.cpp
  targets/kafka/format.cpp
  targets/kafka/goldengate_format.cpp
  targets/kafka/kafka_target.cpp
  targets/kafka/name_template.cpp
  targets/kafka/options.cpp
  targets/kafka/producer.cpp
  targets/kafka/properties.cpp
  targets/open_target.cpp
  targets/postgres/channel.cpp
  targets/postgres/checkpoint_row.cpp
  targets/postgres/objects.cpp
  targets/postgres/own_tables.cpp
  targets/postgres/parameters.cpp
  targets/postgres/pipeline.cpp
  targets/postgres/postgres_target.cpp
  targets/postgres/row_probes.cpp
  targets/postgres/session.cpp
  targets/postgres/statements.cpp
  targets/postgres/step_runner.cpp
  targets/postgres/table.cpp
  targets/postgres/workbench.cpp
  targets/sqlite/database.cpp
  targets/sqlite/ddl.cpp
  targets/sqlite/sqlite_target.cpp
  targets/sqlite/table.cpp
  targets/sqlite/values.cpp
  targets/sqlite/workbench.cpp
)
target_link_libraries(redogate_replicat
  PUBLIC redogate_common Boost::headers
  PRIVATE PkgConfig::libpq SQLite::SQLite3 PkgConfig::rdkafka OpenSSL::Crypto)
set_source_files_properties(targets/kafka/debezium_format.cpp PROPERTIES
  COMPILE_DEFINITIONS REDOGATE_VERSION="${PROJECT_VERSION}")

add_executable(redogate-replicat main.cpp)
target_link_libraries(redogate-replicat PRIVATE redogate_replicat)
