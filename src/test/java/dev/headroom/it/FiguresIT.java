package dev.headroom.it;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.KIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headroom.cli.Commands;
import dev.headroom.harness.Browser;
import dev.headroom.harness.Child;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.harness.Page;
import dev.headroom.harness.Records;
import dev.headroom.support.Sizes;
import dev.headroom.trace.Census;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.Cured;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.openqa.selenium.By;
import org.openqa.selenium.Dimension;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.interactions.Actions;
import org.openqa.selenium.remote.RemoteWebDriver;

/** On a page, all figures for one thing agree with each other and with the trace. */
@Execution(ExecutionMode.SAME_THREAD)
class FiguresIT {
    private static final int STEPS = 8000;

    @TempDir
    static Path folder;

    private static RemoteWebDriver browser;
    private static Outcome small;
    private static Outcome large;

    @BeforeAll
    static void start() throws Exception {
        browser = Browser.CHROMIUM.start();
        small = transformer("small", 4);
        large = transformer("large", 8);
        List<TraceRecord> records = new ArrayList<>(List.of(Records.RUN));
        for (int step = 1; step <= STEPS; step++) {
            records.add(Records.step(step, (step == 100 ? 4 * GIB : GIB) + step * 64 * KIB));
            if (step % 2000 == 1001) {
                records.add(new CheckpointEnd(
                        0, 7000, Phase.SAVE, "Model.save", false, GIB, MIB, 0, 0, Records.HOST, List.of()));
            }
        }
        records.add(new Failure(
                1000L * STEPS, Phase.FORWARD, "", Records.HOST, List.of(), List.of(), List.of(), List.of(), List.of()));
        Records.write(folder.resolve("long.jsonl"), records.toArray(TraceRecord[]::new));
    }

    private static Outcome transformer(String name, int batch) throws Exception {
        Jvm jvm = Jvm.in(folder).onNullGpu(2048).flags("-Dbatch=" + batch);
        Outcome run = jvm.run("LargeSteps.train").clean();
        Files.copy(jvm.trace(), folder.resolve(name + ".jsonl"));
        return run;
    }

    @AfterAll
    static void quit() {
        if (browser != null) {
            browser.quit();
        }
    }

    @BeforeEach
    void widen() {
        browser.manage().window().setSize(new Dimension(1200, 900));
    }

    private static Page page(String command, String... traces) throws IOException {
        Path html = Files.createTempDirectory(folder, "page").resolve("page.html");
        Commands.run(Stream.of(
                                Stream.of(command, "--html", html),
                                Stream.of(traces).map(folder::resolve))
                        .flatMap(each -> each)
                        .toArray())
                .succeeded();
        return Page.open(browser, html);
    }

    private static long bytes(String size) {
        return Sizes.parse(size.replace("+", ""));
    }

    /** The first and the last cell of each row of the card with that title. */
    private static Map<String, String> rows(Page page, String title) {
        Map<String, String> rows = new LinkedHashMap<>();
        for (WebElement row : page.browser().findElements(By.xpath("//section[div/h3='" + title + "']//tr"))) {
            List<WebElement> cells = row.findElements(By.tagName("td"));
            rows.put(
                    cells.get(0).getText().lines().findFirst().orElseThrow(),
                    cells.get(cells.size() - 1).getText());
        }
        assertThat(rows).as(title).isNotEmpty();
        return rows;
    }

    private static List<String> bars(Page page) {
        return page.all(".slab").stream()
                .map(bar -> bar.getAccessibleName().replaceFirst(", [\\d.]+% of the peak", ""))
                .toList();
    }

    @Test
    void theTablesOfBlocksAndLayersAreThePeaksBarsAndNoBarHasAGap() throws Exception {
        Page page = page("report", "large.jsonl");
        String text = Commands.run("report", folder.resolve("large.jsonl"))
                .succeeded()
                .out();
        Map<String, String> blocks = rows(page, "Its activations by block");
        Map<String, String> layers = rows(page, "Its activations by type of layer");
        List<String> bars = bars(page);

        assertThat(bars)
                .contains("the peak: " + Sizes.format(large.peak("cuda:0")))
                .anyMatch(bar -> bar.contains("its own operations"));
        assertThat(blocks).hasSize(4).allSatisfy((path, size) -> {
            assertThat(bars).contains("activations › " + path.replace("/", " › ") + ": " + size);
            assertThat(text).contains(size + " " + path);
        });
        page.button("By type of layer").click();
        assertThat(layers)
                .containsKeys("Linear", "Dropout")
                .allSatisfy((type, size) -> assertThat(bars(page)).contains("activations › " + type + ": " + size));
        assertThat(layers.values().stream().mapToLong(FiguresIT::bytes).sum())
                .isCloseTo(blocks.values().stream().mapToLong(FiguresIT::bytes).sum(), withinPercentage(1));
    }

    @Test
    void eachSplitByOwnerWasCountedAndSaysWhenAsDoAllOlderFigures() throws Exception {
        Page page = page("report", "large.jsonl");
        for (String step : List.of("step 2", "step 3")) {
            page.hover(1, step);
            String legend = page.legend(1);

            assertThat(large.all(Census.class))
                    .anyMatch(census -> legend.endsWith(census.moment())
                            && census.split("cuda:0").orElseThrow().parts().entrySet().stream()
                                    .allMatch(part -> part.getValue() == 0
                                            || legend.contains(part.getKey() + " " + Sizes.format(part.getValue()))));
        }
        assertThat(page.text("main"))
                .containsPattern("Largest tensors\\sas counted")
                .containsPattern("Host: .*\\sas (counted|read)")
                .doesNotContainPattern("\\b(tick|census|unnamed|unknown|stranded)");
        page.button("Show in the chart").click();
        assertThat(page.text("[id^=peak] .title")).contains("of " + page.text(".legend .point"));
    }

    @Test
    void aDiffTellsOfTheBatchAndItsRowsAddUpToTheChange() throws Exception {
        Page page = page("diff", "small.jsonl", "large.jsonl");
        long change = large.peak("cuda:0") - small.peak("cuda:0");
        Map<String, String> parts = rows(page, "Parts of the peak");
        Map<String, String> blocks = rows(page, "Blocks, without their children");

        assertThat(page.text("h1"))
                .contains("rose by " + Sizes.format(change), "The input changed from (4, 192, 384) to (8, 192, 384)");
        assertThat(parts.values().stream()
                        .mapToLong(size -> size.startsWith("-") ? -bytes(size.substring(1)) : bytes(size))
                        .sum())
                .isCloseTo(change, withinPercentage(1));
        assertThat(blocks.keySet()).anyMatch(name -> name.matches("\\d+ more"));
        assertThat(blocks.values().stream().mapToLong(FiguresIT::bytes).sum())
                .isCloseTo(bytes(parts.get("cuda:0 activations")), withinPercentage(2));
        List<?> whole = page.zoom();
        page.button("Zoom in").click();
        assertThat(page.zoom()).isNotEqualTo(whole);
        page.button("Reset").click();
        assertThat(page.zoom()).isEqualTo(whole);
    }

    @Test
    void aDiffIsGreenOnlyIfBothRunsShowThatAllIsWell() throws Exception {
        Step step = Records.step(1, GIB);
        Step onAFullerHost =
                new Step(Kind.TRAIN, 1, 1, "main", step.devices(), Records.host(9 * GIB), List.of(), 0, 0, List.of());
        Cured hidden = new Cured(1, "leaks", 9, GIB, List.of("Train.java:41"), "has freed 1 GiB", false, "");
        Records.write(folder.resolve("well.jsonl"), Records.RUN, step, Records.END);
        Map<String, List<TraceRecord>> runs = Map.of(
                "fits No device", List.of(Records.RUN, step, Records.END),
                "unknown did not reach its end", List.of(Records.RUN, Records.step(1, MIB)),
                "warned host's peak rose by 8.00 GiB", List.of(Records.RUN, onAFullerHost, Records.END),
                "warned hides what is left open at Train.java:41", List.of(Records.RUN, step, hidden, Records.END));

        for (Map.Entry<String, List<TraceRecord>> run : runs.entrySet()) {
            Records.write(folder.resolve("other.jsonl"), run.getValue().toArray(TraceRecord[]::new));
            String[] wanted = run.getKey().split(" ", 2);
            assertThat(page("diff", "well.jsonl", "other.jsonl").text(".verdict." + wanted[0] + " h1"))
                    .contains(wanted[1]);
        }
    }

    @Test
    void theSavesOfALongRunAreListedAndEasyToPointAt() throws Exception {
        Page page = page("report", "long.jsonl");
        assertThat(page.all(".transfers tr"))
                .extracting(row -> row.getText().replaceFirst(" took.*", ""))
                .containsExactly(
                        "Model.save after step 1001",
                        "Model.save after step 3001",
                        "Model.save after step 5001",
                        "Model.save after step 7001");

        page.button("Model.save after step 3001").click();
        int offset = page.offsetOf(0, page.text(".legend .point"));
        page.button("Reset").click();
        new Actions(browser).moveToElement(page.one(".u-over"), offset + 5, 0).perform();

        assertThat(page.legend(0)).contains("Model.save after step 3001 took 7 ms");
    }

    private static List<Double> scale(Page page, String axis) {
        return ((List<?>) page.script(
                        "const {min, max} = window.Charts.shown[0].charts[0].plot.scales[arguments[0]]; return [min, max]",
                        axis))
                .stream().map(end -> ((Number) end).doubleValue()).toList();
    }

    @Test
    void zoomsAroundTheClickedPointPansAndFitsItsHeightButPrintsAll() throws Exception {
        Page page = page("report", "long.jsonl");
        List<Double> whole = scale(page, "x");
        page.script("arguments[0].scrollIntoView({block: 'center'})", page.one(".u-over"));
        new Actions(browser)
                .moveToElement(page.one(".u-over"), page.one(".u-over").getSize().width / 4, 0)
                .click()
                .perform();
        IntStream.range(0, 3).forEach(twice -> page.button("Zoom in").click());
        List<Double> near = scale(page, "x");

        assertThat(near.get(0)).isCloseTo(5500, within(100.0));
        assertThat(near.get(1)).isCloseTo(6500, within(100.0));
        assertThat(scale(page, "y").get(1)).isLessThan(1.5 * GIB);
        page.button("Earlier").click();
        assertThat(scale(page, "x").get(0)).isCloseTo(near.get(0) - 500, within(50.0));

        page.script("dispatchEvent(new Event('beforeprint'))");
        assertThat(scale(page, "x")).isEqualTo(whole);
        // A4 less margins of 2 cm, and the card's own.
        assertThat(page.all("canvas")).allMatch(canvas -> canvas.getSize().width <= 642 - 2 * 19);
        page.script("dispatchEvent(new Event('afterprint'))");
        assertThat(scale(page, "x")).isNotEqualTo(whole);
    }

    @Test
    void anyRunOfAFolderCanBeChosenComesIntoViewAndBackReturns() throws Exception {
        Path runs = Files.createDirectory(folder.resolve("runs"));
        for (int run = 10; run < 30; run++) {
            Records.write(runs.resolve(run + ".jsonl"), Records.RUN, Records.step(1, run * 100 * MIB), Records.END);
        }
        browser.manage().window().setSize(new Dimension(500, 600));
        Page page = page("report", "runs");
        String first = page.text("h2.run");

        page.button("10.jsonl").click();

        assertThat(page.text("h2.run")).startsWith("10.jsonl");
        assertThat(page.text(".tile")).contains(Sizes.format(1000 * MIB));
        assertThat(
                        page.script(
                                "const {top} = document.querySelector('h2.run').getBoundingClientRect(); return top >= 0 && top < innerHeight"))
                .isEqualTo(true);
        browser.navigate().back();
        Child.until(
                "the first run",
                () -> page.script("return document.querySelector('h2.run').textContent")
                        .equals(first));
    }

    @ParameterizedTest
    @ValueSource(ints = {500, 1200})
    void noSizeIsCutAndNoWordIsBroken(int width) throws Exception {
        browser.manage().window().setSize(new Dimension(width, 900));
        Page page = page("report", "large.jsonl");

        assertThat((List<?>) page.script("""
            const cut = [...document.querySelectorAll('.slab b')]
              .filter(size => size.getBoundingClientRect().right > size.parentElement.getBoundingClientRect().right);
            const broken = [...document.querySelectorAll('td')].flatMap(cell => [...cell.childNodes]).filter(node => /^[\\w/]+$/.test(node.data ?? ''))
              .filter(word => { const range = new Range(); range.selectNode(word); return range.getClientRects().length > 1; });
            return [...cut, ...broken].map(node => node.textContent);""")).isEmpty();
        assertThat(page.script("return document.documentElement.scrollWidth <= innerWidth"))
                .isEqualTo(true);
    }
}
