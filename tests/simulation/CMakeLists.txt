# Its own definitions of waiting, randomness, the log and the network come first, and so win over the libraries'.
add_executable(simulator disk.cpp links.cpp main.cpp sqlite_on_disk.cpp stand_ins.cpp two_sites.cpp world.cpp)
set_target_properties(simulator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} ENABLE_EXPORTS ON)
target_compile_options(simulator PRIVATE -O2)
target_link_libraries(simulator PRIVATE redogate_admin redogate_extract redogate_replicat SQLite::SQLite3 ${CMAKE_DL_LIBS})
target_link_options(simulator PRIVATE LINKER:--allow-multiple-definition)

add_executable(simulation_tests simulation_test.cpp)
set_target_properties(simulation_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(simulation_tests PRIVATE test_support GTest::gmock_main)
target_compile_definitions(simulation_tests PRIVATE SIMULATOR="$<TARGET_FILE:simulator>")
add_dependencies(simulation_tests simulator rgsci)
add_test(NAME Simulation COMMAND simulation_tests)
set_tests_properties(Simulation PROPERTIES LABELS fault TIMEOUT 1800 COST 1000)
