package dev.headroom.ledger;

import dev.headroom.probe.Reachability;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Finds the arrays that request after request, or step after step, has left on a manager that is about to close. */
public final class RequestLeaks {
    /** Set-up and a few calls may each leave something. */
    private static final int FEWEST_FORWARDS = 8;

    private RequestLeaks() {}

    /** Only of a model's, trainer's or predictor's manager, which in a real program would stay open. */
    public static List<Garbage.Share> on(Object manager, OpenArrays open, Reachability reachability) {
        if (!ManagerFamily.DJLS_OWN.contains(open.framework.managerName(manager))) {
            return List.of();
        }
        Map<String, Set<Long>> forwardsByLine = new HashMap<>();
        open.table().forEach(array -> {
            if (array.origin != null && array.role == Role.ARRAY && manager.equals(array.manager)) {
                forwardsByLine
                        .computeIfAbsent(array.origin.line(), line -> new HashSet<>())
                        .add(((long) array.thread << Short.SIZE) | Short.toUnsignedInt(array.stage));
            }
        });
        forwardsByLine.values().removeIf(forwards -> forwards.size() < FEWEST_FORWARDS);
        if (forwardsByLine.isEmpty()) {
            return List.of();
        }
        Garbage garbage = new Garbage(open, array -> manager.equals(array.manager));
        return garbage.prove(reachability)
                ? garbage.shares().stream()
                        .filter(share -> forwardsByLine.containsKey(share.line())
                                && share.count() >= FEWEST_FORWARDS
                                && !share.device().isEmpty())
                        .toList()
                : List.of();
    }
}
