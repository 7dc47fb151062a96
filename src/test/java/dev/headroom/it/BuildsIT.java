package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.cli.Commands;
import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.programs.Checked;
import dev.headroom.support.Version;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** In other projects' tests and builds. */
class BuildsIT {
    private static final Path EXTENSION = Jvm.ROOT.resolve("target/headroom-junit.jar");

    @TempDir
    Path folder;

    private static List<Path> junit() {
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .map(Path::of)
                .filter(jar -> jar.getFileName().toString().matches("(junit-|opentest4j|apiguardian).*"))
                .toList();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void theAnnotationFailsTheTestsAtFaultAndNamesTheirLines(boolean agentIsLoaded) throws Exception {
        Jvm jvm = Jvm.in(folder).alsoOnClassPath(junit()).alsoOnClassPath(List.of(EXTENSION));
        Map<String, String> results = (agentIsLoaded ? jvm : jvm.withoutAgent().alsoOnClassPath(List.of(Jvm.JAR)))
                .run(Checked.class).succeeded().results().stream()
                        .map(line -> line.split(" ", 3))
                        .collect(Collectors.toMap(parts -> parts[1].replace("()", ""), parts -> parts[2]));

        assertThat(Stream.of(
                                "tidy",
                                "autoClosedField",
                                "autoClosedArgument",
                                "trains",
                                "untidyByLeave",
                                "warnedButKnown",
                                "keepsEachAnswer",
                                "neighbour")
                        .map(results::get))
                .as("%s", results)
                .containsOnly("passed");
        assertThat(results.get("untidy"))
                .startsWith("The test left 1 array open at "
                        + Jvm.culprits("untidy").get(0) + ": 2.0 MiB");
        assertThat(results.get("openArgument"))
                .startsWith("The test left 1 array open at "
                        + Jvm.culprits("openArgument").get(0) + ": 2.0 MiB");
        assertThat(results.get("greedy"))
                .isEqualTo("The test raised cpu by 16.0 MiB at "
                        + Jvm.culprits("greedy").get(0) + ", which is over the stated peak of 9.0 MiB");
        assertThat(results.get("warned"))
                .startsWith("The test got a warning: WARN leak")
                .contains(Jvm.culprits("unclosedManagers").get(0));
        assertThat(results.get("leaksWithEachRequest"))
                .startsWith("The test leaked 20 arrays at "
                        + Jvm.culprits("leaksWithEachRequest").get(0));
        assertThat(results.get("mistyped")).startsWith("@CheckMemory: 'lots' is not a size");
        assertThat(results.get("failing")).isEqualTo("its own fault");
    }

    private static List<String> snippets(String language) throws IOException {
        return Pattern.compile("(?s)```" + language + "\n(.*?)```")
                .matcher(Files.readString(Jvm.ROOT.resolve("docs/tests-and-ci.md")))
                .results()
                .map(block -> block.group(1))
                .toList();
    }

    /** The user's own repository as {@code mvn install} would leave it, though that is not changed. */
    private Path localRepository() throws IOException {
        Path repository = folder.resolve("repository");
        Path installed = Files.createDirectories(repository.resolve("dev/headroom/headroom/" + Version.get()));
        String name = "headroom-" + Version.get();
        Files.copy(Jvm.JAR, installed.resolve(name + ".jar"));
        Files.copy(EXTENSION, installed.resolve(name + "-junit.jar"));
        Files.copy(Jvm.ROOT.resolve("pom.xml"), installed.resolve(name + ".pom"));
        try (Stream<Path> groups = Files.list(Path.of(System.getProperty("localRepository")))) {
            for (Path group : groups.filter(each -> !each.endsWith("dev")).toList()) {
                Files.createSymbolicLink(repository.resolve(group.getFileName()), group);
            }
        }
        return repository;
    }

    private void writeUsersTest() throws IOException {
        Files.writeString(
                Files.createDirectories(folder.resolve("src/test/java")).resolve("UsersTest.java"), """
            class UsersTest {
                @org.junit.jupiter.api.Test
                @dev.headroom.junit.CheckMemory
                void startsTheEngineAndLeaks() {
                    ai.djl.ndarray.NDManager.newBaseManager().arange(1024);
                }
            }""");
    }

    @Test
    @Tag("slow")
    void theManualsMavenSnippetsRunATestUnderTheAgentAndItsCheckFindsTheTrace() throws Exception {
        writeUsersTest();
        String own = Jvm.djlJars(jar -> jar.endsWith(".jar")).stream()
                .filter(Files::isRegularFile)
                .map(jar ->
                        "<dependency><groupId>own</groupId><artifactId>%s</artifactId><version>1</version><scope>system</scope><systemPath>%s</systemPath></dependency>"
                                .formatted(jar.getFileName(), jar))
                .collect(Collectors.joining());
        Files.writeString(folder.resolve("pom.xml"), """
            <project>
              <modelVersion>4.0.0</modelVersion><groupId>user</groupId><artifactId>app</artifactId><version>1</version>
              <properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target></properties>
              <dependencies>
                <dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId><version>5.14.2</version></dependency>
                %s%s
              </dependencies>
              <build><plugins>%s</plugins></build>
            </project>""".formatted(
                        own, snippets("xml").get(0), snippets("xml").get(1)));

        Outcome build = Child.run(
                folder,
                "env",
                "MAVEN_OPTS=" + Jvm.QUICK_COMPILER,
                "mvn",
                "-B",
                "-Dmaven.repo.local=" + localRepository(),
                "test");

        assertThat(build.out()).contains("Tests run: 1, Failures: 1", "The test left 1 array open at UsersTest.java:5");
        assertThat(Jvm.command(folder, (Object[]) snippets("sh")
                                .get(0)
                                .strip()
                                .replace("java -jar headroom.jar ", "")
                                .split(" "))
                        .succeeded()
                        .out())
                .startsWith("PASS");
    }

    @Test
    @Tag("slow")
    void theManualsGradleSnippetTracesARunAndEachForkOfTheTests() throws Exception {
        Files.writeString(folder.resolve("settings.gradle"), "");
        Files.writeString(
                folder.resolve("build.gradle.kts"),
                """
            plugins { application }
            dependencies {
                implementation(files("%s"))
                implementation(fileTree("%s"))
                testImplementation(files(%s))
            }
            application { mainClass = "dev.headroom.programs.Scenario" }
            tasks.named<JavaExec>("run") { args("Steps.oddSizes") }
            tasks.test { useJUnitPlatform() }
            """.formatted(
                                Jvm.PROGRAMS,
                                Jvm.DJL,
                                junit().stream().map(jar -> "\"" + jar + "\"").collect(Collectors.joining(", ")))
                        + snippets("kotlin").get(0));
        writeUsersTest();
        Outcome build = Child.run(
                folder,
                "env",
                "JAVA_HOME=" + System.getProperty("java.home"),
                "GRADLE_DAEMON_BIND_ADDRESS=127.0.0.1",
                "JAVA_TOOL_OPTIONS=" + Jvm.QUICK_COMPILER,
                Installed.tool("gradle/bin/gradle"),
                "--offline",
                "-Dmaven.repo.local=" + localRepository(),
                "--no-daemon",
                "--gradle-user-home=home",
                "-Dorg.gradle.jvmargs=-XX:+UseSerialGC -Xms1g -Xmx1g -XX:MetaspaceSize=512m",
                "run",
                "test");

        assertThat(build.out()).as(build.err()).contains("RESULT done", "startsTheEngineAndLeaks() FAILED");
        assertThat(folder.resolve("build/test-results/test/TEST-UsersTest.xml"))
                .content()
                .contains("The test left 1 array open at UsersTest.java:5");
        for (String task : List.of("run", "test")) {
            assertThat(Commands.run("check", folder.resolve("build/headroom/" + task))
                            .succeeded()
                            .out())
                    .startsWith("PASS");
        }
    }
}
