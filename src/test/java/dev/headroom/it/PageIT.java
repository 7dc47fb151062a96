package dev.headroom.it;

import static dev.headroom.support.Sizes.GIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Records;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.openqa.selenium.By;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.interactions.Actions;

class PageIT {
    private static ChromeDriver browser;

    @TempDir
    Path folder;

    @AfterAll
    static void quit() {
        if (browser != null) {
            browser.quit();
        }
    }

    @BeforeEach
    void startBrowser() {
        if (browser == null) {
            ChromeOptions options = new ChromeOptions()
                    .setBinary(Installed.program("chromium").toFile())
                    .addArguments(
                            "--headless",
                            "--disable-gpu",
                            "--disable-quic",
                            "--no-first-run",
                            "--disable-background-networking",
                            "--disable-component-update",
                            "--disable-sync",
                            "--window-size=1200,1400");
            if (System.getProperty("user.name").equals("root")) {
                options.addArguments("--no-sandbox");
            }
            browser = new ChromeDriver(
                    new ChromeDriverService.Builder()
                            .usingDriverExecutable(
                                    Installed.program("chromedriver").toFile())
                            .build(),
                    options);
        }
    }

    private void open(Path trace) throws Exception {
        Jvm.command(folder, "report", trace, "--html", "page.html").succeeded();
        browser.get(folder.resolve("page.html").toUri().toString());
        assertThat(browser.manage().logs().get("browser").getAll()).isEmpty();
        assertThat(browser.executeScript("return performance.getEntriesByType('resource').length"))
                .as("requests")
                .isEqualTo(0L);
    }

    private static String text(String selector) {
        return browser.findElement(By.cssSelector(selector)).getText();
    }

    private static List<?> zoom() {
        return (List<?>) browser.executeScript(
                "return [...new Set(charts.plots.map(plot => plot.scales.x.max - plot.scales.x.min))]");
    }

    @Test
    void answersAtAGlanceAndZoomsHoversAndLinks() throws Exception {
        Jvm jvm = Jvm.in(folder).onNullGpu(512);
        jvm.run("Gpus.leakUntilFull");
        open(jvm.trace());

        assertThat(text(".verdict"))
                .contains("does not fit", Jvm.culprits("leakUntilFull").get(0), "Fix:");
        assertThat(text("main"))
                .contains(
                        "capacity",
                        "reserved",
                        "Host",
                        "cuda:0 by owner",
                        "SequentialBlock/01Linear",
                        "Largest tensors");

        WebElement chart = browser.findElement(By.cssSelector(".u-over"));
        String idle = text(".u-legend");
        new Actions(browser).moveToElement(chart).perform();
        Child.until("the legend to follow the pointer", () -> !text(".u-legend").equals(idle));

        List<?> whole = zoom();
        new Actions(browser)
                .clickAndHold()
                .moveByOffset(60, 0)
                .moveByOffset(140, 0)
                .release()
                .perform();
        Child.until("all charts to zoom", () -> zoom().size() == 1 && !zoom().equals(whole));
        new Actions(browser).doubleClick(chart).perform();
        Child.until("the zoom to reset", () -> zoom().equals(whole));

        browser.findElement(By.cssSelector("a.marker")).click();
        assertThat(text(".finding:target")).contains("leak", "will be full near step");
    }

    @Test
    void namesStayText() throws Exception {
        Jvm jvm = Jvm.in(folder);
        jvm.run("Steps.awkwardNames").clean();
        open(jvm.trace());

        assertThat(text("main")).contains("</script><img src=x onerror=alert(1)>", "WARN forged: line");
        assertThat(browser.findElements(By.tagName("img"))).isEmpty();
    }

    @Test
    void followsTheDarkTheme() throws Exception {
        open(Jvm.ROOT.resolve("src/test/resources/format-1.jsonl"));
        String light = browser.findElement(By.tagName("body")).getCssValue("background-color");

        browser.executeCdpCommand(
                "Emulation.setEmulatedMedia",
                Map.of("features", List.of(Map.of("name", "prefers-color-scheme", "value", "dark"))));
        assertThat(browser.findElement(By.tagName("body")).getCssValue("background-color"))
                .isNotEqualTo(light);
        Child.until(
                "the charts to be redrawn",
                () -> browser.executeScript("return charts.plots[0].series[1].stroke() === token('blue')")
                        .equals(true));
    }

    @Test
    void showsAFleetAndARunThatNeverReachedAStep() throws Exception {
        Path traces = Files.createDirectory(folder.resolve("traces"));
        Records.write(traces.resolve("a.jsonl"), Records.RUN, Records.step(1, GIB), Records.END);
        Records.write(traces.resolve("b.jsonl"), Records.RUN);
        open(traces);

        assertThat(text("main")).contains("b.jsonl (pid 4711 on node) stands out", "ended before its first step");
        browser.findElements(By.tagName("option")).get(1).click();
        assertThat(text("main")).contains("The run fits");
    }
}
