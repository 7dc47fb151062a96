package dev.headroom.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonParser;
import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.programs.HostHog;
import dev.headroom.programs.LongRun;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Run;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MonitoringIT {
    @TempDir
    Path folder;

    @Test
    @Tag("slow")
    void prometheusFiresTheAlertsAndAnswersEachQueryOfTheDashboard() throws Exception {
        Path rules = Jvm.ROOT.resolve("examples/prometheus/alerts.yml");
        Child.run(folder, Installed.program("promtool"), "check", "rules", rules)
                .succeeded();
        int agentPort = Child.freePort();
        int gpuPort = Child.freePort();
        int serverPort = Child.freePort();
        Files.writeString(folder.resolve("prometheus.yml"), """
                global: {scrape_interval: 500ms, evaluation_interval: 500ms}
                rule_files: [%s]
                scrape_configs: [{job_name: training, static_configs: [{targets: ['127.0.0.1:%d', '127.0.0.1:%d']}]}]
                """.formatted(rules, agentPort, gpuPort));

        try (Child job = Jvm.in(folder)
                        .options("host-limit=1g,metrics=" + agentPort)
                        .start(HostHog.class, "4g", "1m", 50);
                Child serving = Jvm.in(folder)
                        .onNullGpu(1024)
                        .withTokenizers()
                        .options("cure=buffers,metrics=" + gpuPort)
                        .start("Serving.healthy");
                Child server = Child.start(
                        folder,
                        Installed.program("prometheus"),
                        "--config.file=prometheus.yml",
                        // With this it prefers protobuf.
                        "--enable-feature=native-histograms",
                        "--web.listen-address=127.0.0.1:" + serverPort,
                        "--storage.tsdb.path=data")) {
            List<String> queries = new ArrayList<>(List.of(
                    "headroom_device_allocated_bytes{device='cpu'} > 1e7",
                    "headroom_steps_total{kind='train'} > 10",
                    "ALERTS{alertname='HeadroomWarning',rule='leak',alertstate='firing'}",
                    "ALERTS{alertname='HeadroomFullWithinTheHour'}"));
            queries.addAll(dashboardQueries());
            assertThat(queries).hasSizeGreaterThan(20);
            for (String query : queries) {
                Child.until(
                        query,
                        () -> Child.get(serverPort, "/api/v1/query?query=" + URLEncoder.encode(query, UTF_8))
                                .contains("\"value\""));
            }
            Files.writeString(folder.resolve("metrics.txt"), Child.get(agentPort, "/metrics"));
            Child.run(folder, "sh", "-c", "promtool check metrics < metrics.txt")
                    .succeeded();
            assertThat(server.isAlive() && job.isAlive() && serving.isAlive()).isTrue();
        }
    }

    @Test
    void aFailedAllocationIsCriticalOnlyIfItReachesJava() throws Exception {
        assertAlertsPass("""
                rule_files: [%s]
                tests:
                  - interval: 1m
                    input_series:
                      - {series: 'headroom_device_failures_total{instance="cudnn",device="cuda:0"}', values: 0 21 42}
                      - {series: 'headroom_out_of_memory_errors_total{instance="cudnn"}', values: 0 0 0}
                      - {series: 'headroom_out_of_memory_errors_total{instance="full"}', values: 0 0 1}
                    promql_expr_test:
                      - expr: count by (alertname, instance) (ALERTS{severity="critical"})
                        eval_time: 2m
                        exp_samples: [{labels: '{alertname="HeadroomAllocationFailed",instance="full"}', value: 1}]
                """);
    }

    @Test
    void aLeakThatFillsADeviceWithinTheHourIsCriticalForRequestsToo() throws Exception {
        assertAlertsPass("""
    rule_files: [%s]
    tests:
      - interval: 1m
        input_series:
          - {series: 'headroom_steps_total{job="j",instance="soon",kind="predict"}', values: 0+600x10}
          - {series: 'headroom_steps_total{job="j",instance="soon",kind="train"}', values: 0x10}
          - {series: 'headroom_finding_steps_left{job="j",instance="soon",kind="predict"}', values: 30000x10}
          - {series: 'headroom_steps_total{job="j",instance="later",kind="predict"}', values: 0+600x10}
          - {series: 'headroom_finding_steps_left{job="j",instance="later",kind="predict"}', values: 90000x10}
        promql_expr_test:
          - expr: count by (instance) (ALERTS{alertname="HeadroomFullWithinTheHour"})
            eval_time: 10m
            exp_samples: [{labels: '{instance="soon"}', value: 1}]
    """);
    }

    private void assertAlertsPass(String promtoolTest) throws Exception {
        Files.writeString(
                folder.resolve("test.yml"),
                promtoolTest.replace(
                        "%s", Jvm.ROOT.resolve("examples/prometheus/alerts.yml").toString()));
        Child.run(folder, Installed.program("promtool"), "test", "rules", "test.yml")
                .succeeded();
    }

    private static List<String> dashboardQueries() throws IOException {
        return JsonParser.parseString(Files.readString(Jvm.ROOT.resolve("examples/prometheus/grafana.json")))
                .getAsJsonObject()
                .getAsJsonArray("panels")
                .asList()
                .stream()
                .flatMap(panel -> panel.getAsJsonObject().getAsJsonArray("targets").asList().stream())
                .map(target -> target.getAsJsonObject()
                        .get("expr")
                        .getAsString()
                        .replaceAll("\\$(job|instance)", ".*")
                        .replace("$__rate_interval", "1m"))
                .toList();
    }

    @Test
    void aPortInUseIsAMessage() throws Exception {
        try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            assertThat(Jvm.in(folder)
                            .options("metrics=" + taken.getLocalPort())
                            .run(LongRun.class, 50)
                            .clean()
                            .err())
                    .containsOnlyOnce("cannot serve metrics on 127.0.0.1:" + taken.getLocalPort());
        }
    }

    @Test
    void stepsAndFindingsAppearInARecording() throws Exception {
        Outcome run = Jvm.in(folder)
                .flags("-XX:StartFlightRecording=filename=run.jfr")
                .run("Leaks.unclosedManagers")
                .clean();

        List<RecordedEvent> events = RecordingFile.readAllEvents(folder.resolve("run.jfr"));
        assertThat(named(events, "Step")
                        .filter(event -> event.getString("kind").equals("train"))
                        .sorted(Comparator.comparingLong(event -> event.getLong("step")))
                        .map(event -> event.getLong("peak")))
                .containsExactlyElementsOf(run.steps(Kind.TRAIN).stream()
                        .map(step -> step.devices().get(0).peak())
                        .toList());
        assertThat(named(events, "Finding").map(event -> event.getString("message")))
                .contains(run.finding("leak").message());
    }

    @Test
    @Tag("slow")
    void andInOneThatStartsLater() throws Exception {
        try (Child job = Jvm.in(folder).start(LongRun.class).awaitOutput("step 10\n")) {
            Child.run(
                            folder,
                            Jvm.JAVA.resolveSibling("jcmd"),
                            job.pid(),
                            "JFR.start",
                            "filename=" + folder.resolve("late.jfr"))
                    .succeeded();
            job.awaitOutput("step " + (job.output().lines().count() + 100) + "\n")
                    .terminate();
        }

        assertThat(named(RecordingFile.readAllEvents(folder.resolve("late.jfr")), "Step"))
                .isNotEmpty();
    }

    private static Stream<RecordedEvent> named(List<RecordedEvent> events, String name) {
        return events.stream().filter(event -> event.getEventType().getName().equals("dev.headroom." + name));
    }

    @Tag("spark")
    @Test
    void reportNamesTheSparkExecutorThatLeaks() throws Exception {
        String report = Child.run(
                        folder,
                        "env",
                        "JAVA_TOOL_OPTIONS=" + Jvm.QUICK_COMPILER,
                        Jvm.ROOT.resolve("examples/spark/run"),
                        folder)
                .succeeded()
                .out();

        List<Outcome> executors = new ArrayList<>();
        for (File trace : folder.toFile().listFiles()) {
            executors.add(Outcome.of(trace.toPath()));
        }
        assertThat(executors)
                .hasSize(2)
                .allSatisfy(executor -> assertThat(executor.steps(Kind.TRAIN)).hasSize(60));
        long leaking = executors.stream()
                .filter(executor -> !executor.warnings().isEmpty())
                .findFirst()
                .orElseThrow()
                .last(Run.class)
                .pid();
        assertThat(report)
                .containsPattern(
                        "\\(pid " + leaking + " on .*\\) stands out among 2 runs: it alone has the leak warning")
                .contains("at TrainOnSpark.java:");
    }
}
