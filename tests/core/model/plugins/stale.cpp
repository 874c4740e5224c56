// Imitates what `EDL_PLUGIN` defines in a plug-in that was built against another version.
#include <cstdlib>

extern "C" const char* edl_plugin_build() { return "0.0.1+0123456789ab"; }

extern "C" void edl_plugin_register(void* /*registry*/) { std::abort(); }
