// <windows.h> defines these words as macros, which break the standard library's names and range-v3's as well as ours.
// A header that users include starts with this file, and ends with restore_macros.inc.
#pragma push_macro("min")
#undef min
#pragma push_macro("max")
#undef max
#pragma push_macro("near")
#undef near
#pragma push_macro("far")
#undef far
#pragma push_macro("small")
#undef small
