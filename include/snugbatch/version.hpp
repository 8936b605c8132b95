#pragma once

// The one place that holds the version: CMake and the Python package read it from here.

/// The release, as its three numbers with dots between them.
#define SNUGBATCH_VERSION "0.3.0"
/// The release's first number, for `#if`.
#define SNUGBATCH_VERSION_MAJOR 0
/// The release's second number.
#define SNUGBATCH_VERSION_MINOR 3
/// The release's third number.
#define SNUGBATCH_VERSION_PATCH 0
