file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(redogate_admin STATIC ${sources})
compile_by_folder(redogate_admin)
target_link_libraries(redogate_admin
  PUBLIC redogate_common
  PRIVATE redogate_extract redogate_replicat Boost::headers PkgConfig::edit OpenSSL::Crypto)

add_executable(rgsci rgsci/main.cpp)
target_link_libraries(rgsci PRIVATE redogate_admin)

add_executable(redogate-manager manager/main.cpp)
target_link_libraries(redogate-manager PRIVATE redogate_admin)
