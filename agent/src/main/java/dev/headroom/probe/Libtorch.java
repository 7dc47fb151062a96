package dev.headroom.probe;

import java.io.IOException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The releases of libtorch, oldest first. Each is told by a symbol that it was the first to export. Only those with
 * slots have been checked, since a wrong slot calls the wrong method of the CUDA allocator.
 */
@SuppressWarnings("ImmutableEnumChecker") // Slots is a record of ints.
enum Libtorch {
    V2_3("_ZN3c1013ParallelGuardC1Eb", new Slots(10, 16, 18, 28)),
    V2_4("_ZN3c1021throwNullDataPtrErrorEv", new Slots(10, 16, 18, 28)),
    V2_5("_ZN3c107monitor17WaitCounterHandle5startEv", new Slots(10, 16, 18, 30)),
    V2_6("_ZN3c105utils7has_envEPKc", null),
    V2_7("aoti_torch_abi_version", new Slots(10, 19, 21, 35)),
    V2_8("_ZNK3c107SymBool13guard_or_trueEPKcl", null);

    private final String firstSymbol;
    private final @Nullable Slots slots;

    record Slots(int initialized, int getDeviceStats, int resetPeakStats, int attachTracker) {}

    Libtorch(String firstSymbol, @Nullable Slots slots) {
        this.firstSymbol = firstSymbol;
        this.slots = slots;
    }

    Optional<Slots> slots() {
        return Optional.ofNullable(slots);
    }

    /** Users set the version by hand, so the loaded library must bear it out. */
    static Slots slotsFor(String claimedVersion) throws IOException {
        Libtorch claimed = null;
        Libtorch found = null;
        for (Libtorch release : values()) {
            if (claimedVersion.startsWith(release.name().substring(1).replace('_', '.') + ".")) {
                claimed = release;
            }
            if (NativeProbe.hasSymbol("libtorch_cpu.so", release.firstSymbol, false)) {
                found = release;
            }
        }
        Slots slots = Optional.ofNullable(claimed)
                .flatMap(Libtorch::slots)
                .orElseThrow(() ->
                        new IOException("libtorch " + claimedVersion + " is not a version that this Headroom knows"));
        if (claimed != found) {
            throw new IOException("the loaded libtorch is not version " + claimedVersion + ", as DJL believes");
        }
        return slots;
    }
}
