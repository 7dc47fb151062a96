package dev.headroom.rules.leak;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.KIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Outcome;
import dev.headroom.harness.Records;
import dev.headroom.ledger.AccountDetails;
import dev.headroom.ledger.Amount;
import dev.headroom.ledger.Balance;
import dev.headroom.ledger.EvidenceSource;
import dev.headroom.ledger.LedgerSnapshot;
import dev.headroom.ledger.Progress;
import dev.headroom.ledger.Reach;
import dev.headroom.ledger.Role;
import dev.headroom.rules.core.Findings;
import dev.headroom.trace.Census;
import dev.headroom.trace.Census.How;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Growth that is in no array, told to the real rule as figures. */
class OutsideArraysTest implements EvidenceSource {
    private final List<TraceRecord> records = new ArrayList<>();
    private final Findings findings = new Findings(Records.RUN, records::add, finding -> {}, line -> List.of());
    private final Leaks rule = new Leaks(findings, this, Records.RUN);

    private long step;
    private long inNoArray;
    private long nativeBytes;
    private long heapLive = 10 * MIB;
    private long stranded;
    private int threads = 1;
    private boolean hasCarrier;
    private boolean usesGpu = true;
    private long wrappers;
    private long arrays;

    private Outcome run(int steps, Runnable each) {
        while (step < steps) {
            step++;
            each.run();
            DeviceMemory gpu = new DeviceMemory(
                    "cuda:0",
                    inNoArray,
                    inNoArray + stranded,
                    inNoArray,
                    inNoArray,
                    stranded,
                    stranded,
                    0,
                    0,
                    2 * GIB,
                    0);
            long onCpu = usesGpu ? 0 : inNoArray;
            DeviceMemory cpu = new DeviceMemory("cpu", onCpu, 0, onCpu, onCpu, 0, 0, 0, 0, 0, 0);
            HostMemory host = new HostMemory(
                    nativeBytes + heapLive + onCpu, 4 * GIB, 0, heapLive, GIB, heapLive, 0, 0, 0, 0, 0, 0, 0, 0);
            Step record = new Step(
                    Kind.TRAIN,
                    step,
                    100_000 * step,
                    "main",
                    usesGpu ? List.of(cpu, gpu) : List.of(cpu),
                    host,
                    List.of(),
                    arrays,
                    0,
                    List.of());
            findings.see(record);
            rule.see(record);
        }
        findings.restateAll();
        return new Outcome(0, "", "", records);
    }

    private Progress now() {
        return new Progress(step, 0, 0, 0, 0, step, 0, 0, false);
    }

    @Test
    void aGraphIsBlamedWhereAnArrayCarriesOne() {
        hasCarrier = true;
        Finding leak = run(20, () -> inNoArray += 4 * MIB).onlyStanding();

        assertThat(leak.isWarning()).isTrue();
        assertThat(leak.sites()).containsExactly("Train.java:7");
        assertThat(leak.fix()).contains("stopGradient()");
    }

    @Test
    void wrappersAreBlamedWhereTheyPileUp() {
        Finding leak = run(20, () -> {
                    inNoArray += 4 * MIB;
                    wrappers++;
                })
                .onlyStanding();

        assertThat(leak.sites()).containsExactly("Serve.java:9");
        assertThat(leak.fix()).contains("IValue").doesNotContain("stopGradient");
    }

    @Test
    void withNoEvidenceItIsANoteThatNamesNoCause() {
        Finding leak = run(20, () -> inNoArray += 4 * MIB).onlyStanding();

        assertThat(leak.isWarning()).isFalse();
        assertThat(leak.detail()).contains("in no open array, graph or IValue");
    }

    @Test
    void whatComesWithEachThreadIsAWorkspace() {
        Finding note = run(100, () -> {
                    threads = (int) Math.min(step, 30);
                    inNoArray = threads * 8 * MIB;
                })
                .onlyStanding();

        assertThat(note.rule()).isEqualTo("cublas-workspaces");
        assertThat(note.message()).contains("of 8.0 MiB", "30 threads hold 240 MiB");
        assertThat(note.isWarning()).isFalse();
    }

    @Test
    void theForecastCountsWhatEachSegmentLoses() {
        hasCarrier = true;
        Finding leak = run(30, () -> {
                    inNoArray += 8 * MIB;
                    stranded = (step + 1) / 2 * 20 * MIB - inNoArray;
                })
                .warning("leak");

        assertThat(leak.fullAtStep()).isBetween(195L, 215L);
    }

    @Test
    void theJvmWarmingUpIsNotTakenForWhatMallocLoses() {
        usesGpu = false;
        hasCarrier = true;
        Finding leak = run(20, () -> {
                    inNoArray += 4 * MIB;
                    nativeBytes += 3 * MIB;
                })
                .warning("leak");

        assertThat(leak.fullAtStep()).isBetween(980L, 1030L);
    }

    @Test
    void theJvmWarmingUpIsNoNativeLeak() {
        assertThat(run(200, () -> nativeBytes = Math.min(step, 90) * MIB).all(Finding.class))
                .isEmpty();
    }

    @Test
    void aHeapThatIsTwoThirdsFullGetsNoWarningYet() {
        assertThat(run(68, () -> heapLive += 10 * MIB).warnings()).isEmpty();
    }

    @Test
    void nativeMemoryHasAForecastAndSaysWhatItIsNot() {
        Finding leak = run(500, () -> nativeBytes += 2 * MIB).onlyStanding();

        assertThat(leak.device()).isEqualTo("host");
        assertThat(leak.fullAtStep()).isBetween(2000L, 2090L);
        assertThat(leak.detail()).contains("in no tensor");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void cudnnsPlansAreSuspectedOnlyWhereAGpuIsInUse(boolean gpu) {
        usesGpu = gpu;
        String fix = run(500, () -> nativeBytes += 2 * MIB).onlyStanding().fix();

        assertThat(fix).contains("find the native library");
        assertThat(fix.contains("TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT")).isEqualTo(gpu);
    }

    @Test
    void aSlowClimbKeepsItsWholeHistory() {
        hasCarrier = true;
        Finding leak = run(6000, () -> inNoArray += 8 * KIB).onlyStanding();

        assertThat(leak.message()).contains("8.0 KiB a step");
        assertThat(leak.bytes()).isBetween(46 * MIB, 47 * MIB);
    }

    @Test
    void teethThatFallBackLessAndLessFarAreALeak() {
        Outcome run = run(400, () -> inNoArray += step % 11 == 0 ? -70 * MIB : 10 * MIB);

        assertThat(run.onlyStanding().message()).containsPattern("grows by (2\\.[5-9]|3\\.0) MiB a step");
    }

    @Test
    void aHeapThatClimbsInSmallStepsIsALeakToo() {
        assertThat(run(4500, () -> heapLive += 200 * KIB).onlyStanding().device())
                .isEqualTo("heap");
    }

    @Test
    void aNativeCacheThatFillsIsWithdrawn() {
        Outcome run = run(500, () -> nativeBytes = Math.min(step, 100) * 2 * MIB);

        assertThat(run.all(Cleared.class)).hasSize(1);
        assertThat(run.warnings()).isEmpty();
    }

    @Test
    void aHeapThatClimbsToItsLimitIsALeak() {
        Finding leak = run(90, () -> heapLive += 10 * MIB).onlyStanding();

        assertThat(leak.device()).isEqualTo("heap");
        assertThat(leak.fullAtStep()).isBetween(98L, 104L);
    }

    @Test
    void anOldGenerationThatFillsWithGarbageIsNone() {
        assertThat(run(400, () -> heapLive = (step <= 40 ? step : (step - 40) % 80) * 10 * MIB + 10 * MIB)
                        .all(Finding.class))
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"40, 950, 200", "90, 950, 470", "20, 600, 130", "130, 990, 680"})
    void aHeapThatClimbsOnAfterItsGarbageHasGoneIsALeak(int collectedAt, long withGarbageMib, long withoutMib) {
        run(collectedAt - 3, () -> {});
        run(collectedAt, () -> heapLive = withGarbageMib * MIB);
        run(collectedAt + 1, () -> heapLive = withoutMib * MIB);

        Outcome run =
                run(collectedAt + 1 + (int) (930 - withoutMib) / 5, () -> heapLive += step % 6 == 0 ? 30 * MIB : 0);

        assertThat(run.onlyStanding().device()).isEqualTo("heap");
        assertThat(run.onlyStanding().isWarning()).isTrue();
        assertThat(run.onlyStanding().message()).containsPattern("grows by (4\\.[5-9]|5\\.[0-5]) MiB a step");
    }

    @Test
    void whatOpenArraysTakeIsNotBlamedOnANativeLibrary() {
        Outcome run = run(1500, () -> {
            arrays += 1000;
            nativeBytes += 1000 * 1300;
        });

        assertThat(run.all(Finding.class)).isNotEmpty().allSatisfy(leak -> {
            assertThat(leak.isWarning()).isTrue();
            assertThat(leak.detail()).contains("arrays and managers are left open");
        });
    }

    @Override
    public Optional<LedgerSnapshot> takeSnapshot() {
        return Optional.of(new LedgerSnapshot(
                now(), now(), accounts(), Map.of(usesGpu ? "cuda:0" : "cpu", inNoArray), threads, false));
    }

    @Override
    public List<Balance> accounts() {
        Amount open = new Amount(0, wrappers);
        return List.of(new Balance(0, Role.WRAPPER, "cpu", open, Amount.NONE, step, Reach.GARBAGE, open, 0));
    }

    @Override
    public AccountDetails describe(List<Integer> accounts) {
        return new AccountDetails(
                Role.WRAPPER,
                AccountDetails.Use.BRIEF,
                "",
                true,
                new AccountDetails.Source(List.of("Serve.java:9"), How.MADE, "IValue.from", Set.of(), List.of()),
                new AccountDetails.Place("system", "system", "", Progress.START, List.of()),
                AccountDetails.Example.NONE);
    }

    @Override
    public boolean hasJustWalked() {
        return false;
    }

    @Override
    public boolean prove(List<Integer> wanted) {
        return true;
    }

    @Override
    public Optional<List<String>> graphCarriers(String device) {
        return hasCarrier ? Optional.of(List.of("Train.java:7")) : Optional.empty();
    }

    @Override
    public OptionalLong nativeBytes() {
        return OptionalLong.of(nativeBytes);
    }

    @Override
    public Optional<Census> census() {
        return Optional.empty();
    }

    @Override
    public void suspect(Object suspicious, boolean is) {}

    @Override
    public void recordAllocations(Object suspicious) {}

    @Override
    public List<String> currentLine() {
        return List.of();
    }

    @Override
    public boolean isOffloading(String device) {
        return false;
    }

    @Override
    public List<String> stackOf(String line) {
        return List.of();
    }

    @Override
    public long heapKept() {
        return heapLive;
    }
}
