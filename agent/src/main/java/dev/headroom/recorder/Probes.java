package dev.headroom.recorder;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.Gpus;
import dev.headroom.probe.HostProbe;

/** Everything that the recorder reads from. */
public record Probes(Framework framework, Allocators allocators, Gpus gpus, HostProbe host) {}
