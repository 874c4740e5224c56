# These libraries come from the system, and scripts/packages.txt names the Debian packages.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)

find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_package(Snappy REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(GIF REQUIRED)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp libwebpdemux)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(exif REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(rapidjson REQUIRED IMPORTED_TARGET RapidJSON)

find_package(absl REQUIRED)

find_package(Protobuf REQUIRED)
find_file(EDL_ONNX_PROTO NAMES onnx/onnx.proto onnx/onnx-ml.proto REQUIRED)
pkg_check_modules(zmq REQUIRED IMPORTED_TARGET libzmq)
pkg_check_modules(openssl REQUIRED IMPORTED_TARGET openssl>=3)
pkg_check_modules(gcrypt REQUIRED IMPORTED_TARGET libgcrypt>=1.10)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)

find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
