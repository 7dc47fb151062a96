/** Reads libtorch's allocators, NVML, and the host's and the container's memory. Device 0 is the CPU, 1 is cuda:0. */
package dev.headroom.probe;
