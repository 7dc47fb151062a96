package dev.headroom.rules.core;

import dev.headroom.support.Text;
import dev.headroom.trace.Finding;
import dev.headroom.trace.RuleNames;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;

/** The findings that a user has said are known: {@code RULE[@SITE]}, joined by {@code +}. */
public final class Ignored implements Predicate<Finding> {
    public static final Ignored NONE = new Ignored(List.of());

    private final List<Entry> entries;

    /** The site is a file with its line, a file, or "" for any. */
    private record Entry(String rule, String site) {
        boolean matches(String otherRule, List<String> sites) {
            return otherRule.equals(rule)
                    && (site.isEmpty()
                            || sites.stream().anyMatch(each -> each.equals(site) || each.startsWith(site + ":")));
        }
    }

    private Ignored(List<Entry> entries) {
        this.entries = entries;
    }

    /** An unknown rule is an {@link IllegalArgumentException} that lists the right ones. */
    public static Ignored parse(String text) {
        List<Entry> entries = new ArrayList<>();
        for (String each : text.strip().split("\\s*[+,]\\s*", -1)) {
            String[] parts = each.split("\\s*@\\s*", 2);
            String rule = ruleOf(each);
            if (!RuleNames.ALL.contains(rule)) {
                throw new IllegalArgumentException("'" + Text.oneLine(parts[0]) + "' is no rule; the rules are "
                        + String.join(", ", RuleNames.ALL));
            }
            // Findings name a file without its folder.
            entries.add(new Entry(rule, parts.length == 1 ? "" : parts[1].replaceFirst(".*[/\\\\]", "")));
        }
        return new Ignored(entries);
    }

    public static boolean beginsWithRule(String text) {
        return RuleNames.ALL.contains(ruleOf(text));
    }

    private static String ruleOf(String entry) {
        return entry.replaceFirst("(?s)\\s*[@+].*", "").toLowerCase(Locale.ROOT).replace('_', '-');
    }

    @Override
    public boolean test(Finding finding) {
        return covers(finding.rule(), finding.sites());
    }

    public boolean covers(String rule, List<String> sites) {
        return entries.stream().anyMatch(entry -> entry.matches(rule, sites));
    }
}
