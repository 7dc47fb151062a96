package dev.headroom.it;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.headroom.cli.Commands;
import dev.headroom.harness.Browser;
import dev.headroom.harness.Child;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.harness.Page;
import dev.headroom.harness.Records;
import dev.headroom.harness.Shared;
import dev.headroom.support.Sizes;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Step;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.interactions.Actions;
import org.openqa.selenium.interactions.PointerInput;
import org.openqa.selenium.interactions.Sequence;
import org.openqa.selenium.remote.RemoteWebDriver;

/** One test at a time, since they share the browsers. */
@Execution(ExecutionMode.SAME_THREAD)
class PageIT {
    private static final Map<Browser, RemoteWebDriver> BROWSERS = new EnumMap<>(Browser.class);
    private static final String[] LAYERS = {"blue", "sky", "violet", "amber", "pink", "teal", "grey"};
    private static final String BATCH = "validation batch 8, after step 3";

    @TempDir
    static Path folder;

    private static Outcome fragmentation;
    private static Outcome validation;
    private static Outcome saves;

    @BeforeAll
    static void makePages() throws Exception {
        Files.createDirectory(folder.resolve("all"));
        fragmentation = page("fragmentation", Shared.onNullGpu(2048, "Fragmentation"));
        validation = page("validation", Shared.onNullGpu(768, "Patients.keepsScores"));
        saves = page("saves", Shared.onNullGpu(2048, "CheckpointSpike"));
        Jvm cured = Jvm.in(folder).options("cure=checkpoints");
        page("names", new Shared(cured.trace(), cured.run("Steps.awkwardNames")));
        Shared leaking = Shared.onNullGpu(512, "Gpus.leakUntilFull");
        List<String> untilWarned = Files.readAllLines(leaking.trace()).stream()
                .takeWhile(line -> !line.matches(".*\"type\":\"(failure|census\",\"at\":\"failure)\".*"))
                .toList();
        report(Files.write(folder.resolve("killed.jsonl"), untilWarned), "killed");
        Records.write(folder.resolve("all/stepless.jsonl"), Records.RUN);
        report(folder.resolve("all"), "all");
        report(Jvm.ROOT.resolve("src/test/resources/format-1.jsonl"), "released");
        Commands.run(
                        "diff",
                        folder.resolve("all/saves.jsonl"),
                        folder.resolve("all/validation.jsonl"),
                        "--html",
                        folder.resolve("diff.html"))
                .succeeded();
    }

    private static Outcome page(String name, Shared run) throws Exception {
        report(Files.copy(run.trace(), folder.resolve("all/" + name + ".jsonl")), name);
        return run.outcome();
    }

    private static void report(Path trace, String name) {
        Commands.run("report", trace, "--html", folder.resolve(name + ".html")).succeeded();
    }

    @AfterAll
    static void quit() {
        BROWSERS.values().forEach(RemoteWebDriver::quit);
    }

    private static Page open(Browser browser, String name) {
        return Page.open(BROWSERS.computeIfAbsent(browser, Browser::start), folder.resolve(name + ".html"));
    }

    private static DeviceMemory gpu(Outcome run, Kind kind, int step) {
        return Outcome.device(run.steps(kind).get(step - 1), "cuda:0");
    }

    @ParameterizedTest
    @EnumSource
    void drawsAndTellsWhatIsStranded(Browser browser) {
        Page page = open(browser, "fragmentation");
        Step most = fragmentation.all(Step.class).stream()
                .filter(step -> step.kind() == Kind.TRAIN)
                .max(Comparator.comparingLong(
                        step -> Outcome.device(step, "cuda:0").stranded()))
                .orElseThrow();
        long stranded = Outcome.device(most, "cuda:0").stranded();
        page.hover(0, "step " + most.step());

        assertThat(page.legend(0))
                .startsWith("step " + most.step() + " ")
                .contains("reserved but unusable " + Sizes.format(stranded));
        assertThat(page.heightOf(0, "step " + most.step(), "pink")).isCloseTo(stranded, within(40.0 * MIB));
    }

    @ParameterizedTest
    @EnumSource
    void theOwnersAreDrawnAndCanBeTakenOut(Browser browser) {
        Page page = open(browser, "validation");
        assertThat(page.heightOf(1, "step 2", "teal")).isNegative();
        assertThat(page.heightOf(1, BATCH, "teal")).isGreaterThan(200 * MIB);

        page.button("held by autograd").click();
        assertThat(page.heightOf(1, BATCH, "teal")).isNegative();
        assertThat(page.heightOf(1, BATCH, LAYERS)).isBetween(1.0, 200.0 * MIB);
    }

    @ParameterizedTest
    @EnumSource
    void aRunThatDiedLooksSo(Browser browser) {
        Page page = open(browser, "validation");
        DeviceMemory full = validation.last(Failure.class).devices().get(1);

        assertThat(page.text(".tile.failed"))
                .contains(
                        Sizes.format(full.allocated()) + " in tensors + "
                                + Sizes.format(full.reserved() + full.outside() - full.allocated()),
                        "was refused")
                .doesNotContain("to spare");
        assertThat(page.text(".finding.failed")).contains("failure").doesNotContain("warning");
        assertThat(page.text(".tensors")).containsPattern("\\d+ × .*\\n(.*\\n)?.*MiB\\n8.0 MiB each");
    }

    @ParameterizedTest
    @EnumSource
    void aSaveHasItsCostAndTheFindingItsLastFigure(Browser browser) {
        Page page = open(browser, "saves");
        CheckpointEnd last = saves.last(CheckpointEnd.class);
        page.hover(0, "Model.save, after step " + saves.last(Checkpoint.class).step());

        assertThat(page.legend(0))
                .contains(
                        last.describeCost(),
                        "allocated " + Sizes.format(last.devices().get(1).allocated()));
        assertThat(page.text(".finding")).contains(Sizes.format(last.host().copies()) + " is kept");
    }

    @ParameterizedTest
    @EnumSource
    void zoomsByMouseAndNamesWhatIsInView(Browser browser) {
        Page page = open(browser, "validation");
        List<?> whole = page.zoom();
        WebElement chart = page.one(".u-over");
        new Actions(page.browser())
                .moveToElement(chart, page.offsetOf(0, "validation batch 5, after step 3"), 0)
                .clickAndHold()
                .moveToElement(chart, page.offsetOf(0, BATCH), 0)
                .release()
                .moveToElement(page.one("h2"))
                .perform();

        assertThat(page.zoom()).isEqualTo(List.of(4L));
        assertThat(page.ticks())
                .isEqualTo(Stream.of(5, 6, 7, 8)
                        .map(batch -> "validation batch " + batch)
                        .toList());
        assertThat(page.legend(0)).startsWith(BATCH);
        page.button("Reset").click();
        assertThat(page.zoom()).isEqualTo(whole);
    }

    @ParameterizedTest
    @EnumSource
    void zoomsByTouch(Browser browser) {
        Page page = open(browser, "validation");
        PointerInput finger = new PointerInput(PointerInput.Kind.TOUCH, "finger");
        PointerInput.Origin chart = PointerInput.Origin.fromElement(page.one(".u-over"));
        page.browser()
                .perform(List.of(new Sequence(finger, 0)
                        .addAction(finger.createPointerMove(Duration.ZERO, chart, page.offsetOf(0, "step 2"), 0))
                        .addAction(finger.createPointerDown(0))
                        .addAction(finger.createPointerMove(Duration.ofMillis(200), chart, page.offsetOf(0, BATCH), 0))
                        .addAction(finger.createPointerUp(0))));
        page.browser().resetInputState();

        assertThat(page.zoom()).isEqualTo(List.of(10L));
    }

    @ParameterizedTest
    @EnumSource
    void worksByKeyboardAlone(Browser browser) {
        Page page = open(browser, "validation");
        List<?> whole = page.zoom();
        WebElement chart = page.one(".plot");
        chart.sendKeys(Keys.HOME);
        chart.sendKeys(Keys.RIGHT.toString().repeat(page.indexOf(BATCH)), "+");

        assertThat(page.legend(0))
                .startsWith(BATCH)
                .contains("allocated "
                        + Sizes.format(gpu(validation, Kind.EVAL, 8).allocated()));
        assertThat(page.zoom()).hasSize(1).isNotEqualTo(whole);
        chart.sendKeys("0");
        assertThat(page.zoom()).isEqualTo(whole);
        assertThat(page.one("a.marker").getAccessibleName()).contains("grad-in-validation");
        page.one("a.marker").sendKeys(Keys.ENTER);
        assertThat(page.text(".finding:target")).contains("grad-in-validation");
    }

    @ParameterizedTest
    @EnumSource
    void theFirstScreenOfAKilledRunHasItsLeak(Browser browser) {
        Page page = open(browser, "killed");

        assertThat(page.text("h1")).contains("a leak");
        assertThat(page.all(".tile.fits")).isEmpty();
        assertThat(page.one(".finding").getRect().y).isLessThan(600);
    }

    @ParameterizedTest
    @EnumSource
    void theIcicleAddsUpAndZooms(Browser browser) {
        Page page = open(browser, "saves");
        int whole = page.one(".slab").getSize().width;

        assertThat(page.text(".slab")).endsWith(Sizes.format(saves.peak("cuda:0")));
        assertThat(page.one(".icicle").findElements(By.cssSelector(":scope > .row > .branch")).stream()
                        .mapToInt(branch -> branch.getSize().width)
                        .sum())
                .isCloseTo(whole, within(10));

        page.all(".icicle .branch .slab").get(0).click();
        assertThat(page.all(".slab").get(1).getSize().width).isEqualTo(whole);
        page.button("By line").click();
        assertThat(page.text(".icicle")).contains(".java:");
        assertThat(page.text("main")).contains("The advised batch is");
    }

    @ParameterizedTest
    @EnumSource
    void aFolderHasItsDeathsInTheHeadlineAndARowForEachRun(Browser browser) {
        Page page = open(browser, "all");

        assertThat(page.text(".verdict.failed h1")).startsWith("2 of 5 runs failed.");
        assertThat(page.all(".runs tr")).hasSize(5);
        page.button("stepless.jsonl").sendKeys(Keys.ENTER);
        assertThat(page.browser().switchTo().activeElement().getText()).startsWith("stepless.jsonl");
        page.browser().navigate().refresh();
        assertThat(page.text("h2.run")).startsWith("stepless.jsonl");
        assertThat(page.text(".headline")).contains("ended before its first step");
    }

    @ParameterizedTest
    @EnumSource
    void comparesTwoRuns(Browser browser) {
        Page page = open(browser, "diff");

        assertThat(page.text("h1")).contains("The peak of", "new warning");
        assertThat(page.text(".changes"))
                .contains(Sizes.format(saves.peak("cuda:0")) + " to " + Sizes.format(validation.peak("cuda:0")));
        assertThat(page.all("canvas")).hasSizeGreaterThan(1);
    }

    @ParameterizedTest
    @EnumSource
    void namesStayTextAndAReleasedTraceOpens(Browser browser) {
        Page page = open(browser, "names");
        assertThat(page.text("main")).contains("script><img src=x onerror=alert(1)>", "</script> WARN forged: line");
        assertThat(page.all("img")).isEmpty();

        assertThat(open(browser, "released").ticks()).isNotEmpty();
    }

    @ParameterizedTest
    @EnumSource
    @Tag("slow")
    void fitsAPhoneAndASheetOfPaper(Browser browser) throws Exception {
        Page page = open(browser, "validation");
        page.script("dispatchEvent(new Event('beforeprint'))");
        assertThat(page.all("canvas")).allMatch(canvas -> canvas.getSize().width <= 660);

        // A window cannot be as narrow as a phone, but a frame can.
        Path phone = Files.writeString(
                folder.resolve("phone.html"), "<iframe src=validation.html width=390 height=800></iframe>");
        page.browser().get(phone.toUri().toString());
        page.browser().switchTo().frame(0);
        assertThat(page.script("return document.documentElement.scrollWidth <= innerWidth"))
                .isEqualTo(true);
        assertThat(page.one(".tensors td").getSize().width).isGreaterThan(200);
    }

    @Test
    void followsTheDarkTheme() throws Exception {
        Page page = open(Browser.CHROMIUM, "validation");
        String light = page.one("body").getCssValue("background-color");
        try {
            emulate(page, "dark");
            assertThat(page.one("body").getCssValue("background-color")).isNotEqualTo(light);
            Child.until("the charts to be redrawn", () -> page.heightOf(0, BATCH, "amber") > 0);
        } finally {
            emulate(page, "light");
        }
    }

    private static void emulate(Page page, String theme) {
        ((ChromeDriver) page.browser())
                .executeCdpCommand(
                        "Emulation.setEmulatedMedia",
                        Map.of("features", List.of(Map.of("name", "prefers-color-scheme", "value", theme))));
    }

    @Test
    void saysWhatTheCuresDid() {
        assertThat(open(Browser.CHROMIUM, "names").text("body"))
                .containsSubsequence("Cures", "cure=checkpoints had nothing to do");
    }
}
