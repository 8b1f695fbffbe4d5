# Accepts every request. LinkOrderConfig.cmake checks it, once it has asked the program for
# its version.

set(PACKAGE_VERSION_COMPATIBLE TRUE)
set(PACKAGE_VERSION_EXACT TRUE)
