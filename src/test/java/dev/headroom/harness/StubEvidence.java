package dev.headroom.harness;

import dev.headroom.ledger.AccountDetails;
import dev.headroom.ledger.Balance;
import dev.headroom.ledger.EvidenceSource;
import dev.headroom.ledger.LedgerSnapshot;
import dev.headroom.trace.Census;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/** Knows the current line, and a census if a test gives it one. */
public final class StubEvidence implements EvidenceSource {
    public static final String CURRENT_LINE = "Train.java:90";

    public boolean isBroken;
    public String offloading = "";
    public long heapKept;

    private Census census;

    public void answerWith(Census next) {
        census = next;
    }

    @Override
    public Optional<Census> census() {
        return Optional.ofNullable(census);
    }

    @Override
    public List<String> currentLine() {
        return List.of(CURRENT_LINE);
    }

    @Override
    public Optional<LedgerSnapshot> takeSnapshot() {
        if (isBroken) {
            throw new IllegalStateException("broken");
        }
        return Optional.empty();
    }

    @Override
    public List<Balance> accounts() {
        return List.of();
    }

    @Override
    public AccountDetails describe(List<Integer> accounts) {
        throw new AssertionError("there are no accounts");
    }

    @Override
    public boolean hasJustWalked() {
        return false;
    }

    @Override
    public boolean prove(List<Integer> wanted) {
        return false;
    }

    @Override
    public Optional<List<String>> graphCarriers(String device) {
        return Optional.empty();
    }

    @Override
    public OptionalLong nativeBytes() {
        return OptionalLong.empty();
    }

    @Override
    public void suspect(Object rule, boolean suspicious) {}

    @Override
    public void recordAllocations(Object rule) {}

    @Override
    public boolean isOffloading(String device) {
        return device.equals(offloading);
    }

    @Override
    public List<String> stackOf(String line) {
        return List.of();
    }

    @Override
    public long heapKept() {
        return heapKept;
    }
}
