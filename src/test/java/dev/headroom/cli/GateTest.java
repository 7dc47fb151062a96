package dev.headroom.cli;

import static dev.headroom.cli.Commands.assertRefused;
import static dev.headroom.cli.Commands.run;
import static dev.headroom.harness.Records.END;
import static dev.headroom.harness.Records.RUN;
import static dev.headroom.harness.Records.step;
import static dev.headroom.support.Sizes.GIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Outcome;
import dev.headroom.harness.Records;
import dev.headroom.trace.Finding;
import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.w3c.dom.Element;

class GateTest {
    @TempDir
    Path folder;

    private static Finding leak(long id, String site) {
        return new Finding(
                id,
                "leak",
                Finding.Level.WARN,
                1,
                1,
                "cuda:0",
                GIB,
                0,
                "",
                List.of(site),
                "it grows",
                "",
                "close it",
                false,
                0,
                List.of(),
                List.of(),
                "");
    }

    private Path trace(String name, Finding... findings) throws IOException {
        Path file = folder.resolve(name + ".jsonl");
        Files.createDirectories(file.getParent());
        return Records.write(
                file,
                Stream.of(new TraceRecord[] {RUN, step(1, GIB), step(2, GIB)}, findings, new TraceRecord[] {END})
                        .flatMap(Stream::of)
                        .toArray(TraceRecord[]::new));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        leak                          | 0
        LEAK                          | 0
        leak@Train.java               | 0
        leak@Train.java:41            | 0
        leak@src/main/Train.java:41   | 0
        fragmentation,leak            | 0
        leak@Train.java:4             | 1
        leak@Other.java               | 1
        fragmentation                 | 1
        leek                          | 2
        """)
    void ignoresByRuleAndSite(String ignored, int status) throws IOException {
        assertThat(run("check", trace("run", leak(1, "Train.java:41")), "--ignore", ignored)
                        .status())
                .isEqualTo(status);
    }

    @Test
    void acceptsABaselinesWarningWhoseLineHasMovedButNoSecondOne() throws IOException {
        Path main = trace("main", leak(1, "Train.java:41"));

        assertThat(run("check", trace("moved", leak(1, "Train.java:57")), "--baseline", main, "--new-only")
                        .succeeded()
                        .out())
                .contains("PASS: no other warnings", "the baseline has it too");
        assertThat(run(
                                "check",
                                trace("more", leak(1, "Train.java:41"), leak(2, "Train.java:90")),
                                "--baseline",
                                main,
                                "--new-only")
                        .status())
                .isOne();
        assertThat(run("check", trace("other", leak(1, "Data.java:41")), "--baseline", main, "--new-only")
                        .out())
                .contains("FAIL warning", "Data.java:41");
        assertThat(run("check", main, "--baseline", main).status()).isOne();
        assertRefused("--new-only needs a --baseline", "check", main, "--new-only");
    }

    @Test
    void wantsTheStatedSteps() throws IOException {
        run("check", trace("run"), "--min-steps", 2).succeeded();
        assertThat(run("check", trace("run"), "--min-steps", 3).out())
                .startsWith("FAIL steps: the run took 2 steps, and 3 are wanted");
    }

    @Test
    void aFolderWithoutTracesDoesNotPass() {
        assertRefused("holds no *.jsonl", "check", folder);
    }

    @Test
    void writesEachTraceOfAFolderAsXmlAndMarkdownWithUsersTextAsText() throws Exception {
        String site = "<img src=x>]]> `` @team\u0001&.java:1";
        trace("forks/good");
        trace("forks/bad & <worse>", leak(1, site));
        Path xml = folder.resolve("memory.xml");
        Path markdown = folder.resolve("memory.md");

        Outcome check = run("check", folder.resolve("forks"), "--junit", xml, "--markdown", markdown);

        assertThat(check.status()).isOne();
        assertThat(check.out()).contains("bad & <worse>.jsonl: ").doesNotContain("good");
        Element suite = DocumentBuilderFactory.newDefaultInstance()
                .newDocumentBuilder()
                .parse(xml.toFile())
                .getDocumentElement();
        assertThat(List.of(suite.getAttribute("tests"), suite.getAttribute("failures")))
                .containsExactly("2", "1");
        assertThat(suite.getElementsByTagName("failure").item(0).getTextContent())
                .contains("<img src=x>]]> `` @team");
        assertThat(Files.readString(markdown))
                .startsWith("### Headroom: 1 of 2 traces failed")
                .contains("@team");
        assertThat(Files.readString(markdown).replaceAll("(`+) .*? \\1(?!`)", ""))
                .as("outside code spans")
                .doesNotContain("<", "@", "`", "&");
        assertRefused("--force", "check", folder.resolve("forks"), "--junit", xml);
    }
}
