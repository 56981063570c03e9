file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(redogate_extract STATIC ${sources})
compile_by_folder(redogate_extract)
target_link_libraries(redogate_extract
  PUBLIC redogate_common Boost::headers
  PRIVATE PkgConfig::libpq PkgConfig::isal OpenSSL::Crypto PkgConfig::lz4 PkgConfig::zstd ZLIB::ZLIB BZip2::BZip2)

add_executable(redogate-extract main.cpp)
target_link_libraries(redogate-extract PRIVATE redogate_extract)
