package dev.headroom;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.Architectures.layeredArchitecture;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.util.List;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final JavaClasses AGENT = new ClassFileImporter().importPath("target/classes");

    @Test
    void importsGoOneWay() {
        var layers = layeredArchitecture()
                .consideringOnlyDependenciesInLayers()
                .layer("root")
                .definedBy("dev.headroom");
        for (String name : List.of("instrument", "recorder", "probe", "trace", "rules", "output", "review", "cli")) {
            layers = layers.layer(name).definedBy("dev.headroom." + name);
        }
        layers.whereLayer("root")
                .mayNotBeAccessedByAnyLayer()
                .whereLayer("trace")
                .mayNotAccessAnyLayer()
                .whereLayer("probe")
                .mayOnlyAccessLayers("trace")
                .whereLayer("recorder")
                .mayOnlyAccessLayers("probe", "trace")
                .whereLayer("instrument")
                .mayOnlyAccessLayers("recorder", "probe", "trace")
                .whereLayer("rules")
                .mayOnlyAccessLayers("trace")
                .whereLayer("output")
                .mayOnlyAccessLayers("trace")
                .whereLayer("review")
                .mayOnlyAccessLayers("trace")
                .whereLayer("cli")
                .mayOnlyAccessLayers("review", "rules", "trace")
                .check(AGENT);
    }

    @Test
    void rulesHaveNoInputOutputOrClock() {
        noClasses()
                .that()
                .resideInAPackage("dev.headroom.rules")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("java.io..", "java.nio..", "java.net..", "java.time..")
                .orShould()
                .callMethod(System.class, "nanoTime")
                .orShould()
                .callMethod(System.class, "currentTimeMillis")
                .check(AGENT);
    }

    @Test
    void nothingLinksAgainstDjlOrAsksForACollection() {
        noClasses()
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("ai.djl..", "org.slf4j..")
                .orShould()
                .callMethod(System.class, "gc")
                .check(AGENT);
    }
}
