add_library(redogate_admin STATIC
  advisor/bottleneck.cpp
  advisor/stages.cpp
  commands/advise_command.cpp
  commands/call.cpp
  commands/certificate_command.cpp
  commands/credential_commands.cpp
  commands/database_commands.cpp
  commands/dump_command.cpp
  commands/error_commands.cpp
  commands/file_commands.cpp
  commands/info_commands.cpp
  commands/instantiate_command.cpp
  commands/master_key_commands.cpp
  commands/mview_commands.cpp
  commands/object_commands.cpp
  commands/pump_commands.cpp
  commands/replicat_target.cpp
  commands/run_commands.cpp
  commands/selection.cpp
  commands/setup_commands.cpp
  commands/stats_command.cpp
  commands/subscription_commands.cpp
  commands/verify_command.cpp
  commands/wait_command.cpp
  groups/group_view.cpp
  groups/processes.cpp
  manager/group_reports.cpp
  manager/manager.cpp
  manager/metrics.cpp
  manager/metrics_server.cpp
  manager/purge.cpp
  manager/restarter.cpp
  migration/differences.cpp
  migration/load_plan.cpp
  migration/load_session.cpp
  migration/narrowing.cpp
  migration/pairing.cpp
  migration/parallel_copy.cpp
  migration/progress_bar.cpp
  migration/schema_builder.cpp
  migration/scratch_table.cpp
  migration/table_pair.cpp
  migration/verifier.cpp
  receiver/access.cpp
  receiver/incoming_trail.cpp
  receiver/receiver.cpp
  receiver/reception.cpp
  rgsci/command_table.cpp
  rgsci/completion.cpp
  rgsci/help.cpp
  rgsci/shell.cpp
  rgsci/terminal.cpp
)
target_link_libraries(redogate_admin
  PUBLIC redogate_common
  PRIVATE redogate_extract redogate_replicat Boost::headers PkgConfig::edit OpenSSL::Crypto)

add_executable(rgsci rgsci/main.cpp)
target_link_libraries(rgsci PRIVATE redogate_admin)

add_executable(redogate-manager manager/main.cpp)
target_link_libraries(redogate-manager PRIVATE redogate_admin)
