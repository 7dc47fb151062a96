package dev.headroom.output;

import dev.headroom.support.Faults;
import dev.headroom.support.Text;
import dev.headroom.trace.Cured;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Models;
import dev.headroom.trace.Tally;
import io.prometheus.metrics.exporter.httpserver.HTTPServer;
import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.ToLongFunction;

/** Serves the latest figures to Prometheus. All the work is done when it scrapes. */
final class Metrics implements MultiCollector {
    private final Tally tally;
    private final LongSupplier outOfMemoryErrors;

    Metrics(Tally tally, LongSupplier outOfMemoryErrors) {
        this.tally = tally;
        this.outOfMemoryErrors = outOfMemoryErrors;
    }

    /** The server's threads are daemons because the thread that calls this is one. */
    Closeable serve(InetSocketAddress address) throws IOException {
        PrometheusRegistry registry = new PrometheusRegistry();
        registry.register(this);
        return HTTPServer.builder()
                .inetAddress(InetAddress.getByName(address.getHostString()))
                .port(address.getPort())
                .registry(registry)
                .buildAndStart();
    }

    @Override
    public MetricSnapshots collect() {
        MetricSnapshots.Builder all = MetricSnapshots.builder();
        List<DeviceMemory> devices = tally.devices();
        List<DeviceMemory> gpus =
                devices.stream().filter(device -> !device.isCpu()).toList();
        List<DeviceMemory> sized =
                gpus.stream().filter(device -> device.capacity() > 0).toList();
        Family<DeviceMemory> device = new Family<>(all, devices, each -> Labels.of("device", each.name()));
        Family<DeviceMemory> gpu = new Family<>(all, gpus, device.labels);
        device.gauge("device_allocated_bytes", "Held by tensors as the latest step ended.", DeviceMemory::allocated);
        device.gauge("device_retained_bytes", "The low point between the latest two steps.", DeviceMemory::retained);
        gpu.gauge("device_reserved_bytes", "Held by the CUDA allocator, its cache included.", DeviceMemory::reserved);
        gpu.gauge("device_stranded_bytes", "Free, in segments that cannot be given back.", DeviceMemory::stranded);
        gpu.gauge("device_outside_bytes", "Held by other processes and the CUDA context.", DeviceMemory::outside);
        gpu.counter("device_retries", "Cache flushes to serve a request.", DeviceMemory::retries);
        gpu.counter(
                "device_failures", "Refused requests, also those that cuDNN recovers from.", DeviceMemory::failures);
        new Family<>(all, sized, device.labels)
                .gauge("device_capacity_bytes", "The device's memory.", DeviceMemory::capacity);
        new Family<>(all, tally.peaks(), peak -> Labels.of("device", peak.device()))
                .gauge("device_peak_bytes", "The most that tensors have held in this run.", Tally.Peak::allocated);

        Family<HostMemory> host = new Family<>(all, List.of(tally.host()), each -> Labels.EMPTY);
        host.gauge("host_rss_bytes", "This process's resident memory.", HostMemory::rss);
        host.gauge("host_used_bytes", "All that counts against the host limit.", HostMemory::used);
        host.gauge("host_limit_bytes", "The container's limit, else the machine's memory.", HostMemory::limit);
        host.gauge("host_heap_bytes", "The Java heap in use.", HostMemory::heap);
        host.gauge("host_direct_bytes", "Direct buffers, garbage included.", HostMemory::direct);
        host.counter(
                "out_of_memory_errors", "Failed allocations that reached Java.", each -> outOfMemoryErrors.getAsLong());
        host.counter("agent_errors", "Errors inside the agent.", each -> Faults.count());
        new Family<>(all, List.of(Kind.values()), kind -> Labels.of("kind", kind.toString()))
                .counter("steps", "Steps that have ended.", tally::steps);

        Family<Models.Model> model = new Family<>(all, tally.models(), each -> Labels.of("model", each.name()));
        model.gauge(
                "model_bytes",
                "A model's weights, and the arrays on its managers that belong to no request.",
                Models.Model::bytes);
        model.gauge(
                "model_peak_bytes", "The most that a model has held, with its largest request.", Models.Model::peak);
        model.counter("model_requests", "Calls of predict and batchPredict.", Models.Model::requests);

        Family<Cured> cure = new Family<>(all, tally.cured(), each -> Labels.of("cure", each.cure()));
        cure.counter("cure_actions", "How often a cure has acted.", Cured::count);
        cure.counter("cure_saved_bytes", "What a cure has freed, or kept from being taken.", Cured::bytes);

        addFindings(all);
        return all.build();
    }

    private void addFindings(MetricSnapshots.Builder all) {
        List<Finding> standing =
                tally.standing().stream().filter(finding -> !finding.ended()).toList();
        Function<Finding, Labels> labels = finding -> Labels.of(
                "id", Long.toString(finding.id()),
                "rule", finding.rule(),
                "level", finding.isWarning() ? "warn" : "note",
                "device", finding.device(),
                "site", Text.first(finding.sites()));
        new Family<>(all, standing, labels).gauge("finding_bytes", "What each standing finding costs.", Finding::bytes);
        new Family<>(
                        all,
                        standing.stream()
                                .filter(finding -> finding.fullAtStep() > 0)
                                .toList(),
                        labels)
                .gauge(
                        "finding_full_at_step",
                        "The step at which a leak will have filled the memory.",
                        Finding::fullAtStep);
        new Family<>(
                        all,
                        standing.stream()
                                .filter(finding -> !finding.fullAtKind().isEmpty())
                                .toList(),
                        finding -> labels.apply(finding).merge(Labels.of("kind", finding.fullAtKind())))
                .gauge(
                        "finding_steps_left",
                        "How many more steps of that kind a leak leaves room for.",
                        finding -> Math.max(
                                0,
                                finding.fullAtStep()
                                        - tally.steps(Kind.valueOf(
                                                finding.fullAtKind().toUpperCase(Locale.ROOT)))));
    }

    private record Family<T>(MetricSnapshots.Builder all, List<T> items, Function<T, Labels> labels) {

        void gauge(String name, String help, ToLongFunction<T> value) {
            GaugeSnapshot.Builder gauge =
                    GaugeSnapshot.builder().name("headroom_" + name).help(help);
            items.forEach(item -> gauge.dataPoint(GaugeDataPointSnapshot.builder()
                    .labels(labels.apply(item))
                    .value((double) value.applyAsLong(item))
                    .build()));
            all.metricSnapshot(gauge.build());
        }

        void counter(String name, String help, ToLongFunction<T> value) {
            CounterSnapshot.Builder counter =
                    CounterSnapshot.builder().name("headroom_" + name).help(help);
            items.forEach(item -> counter.dataPoint(CounterDataPointSnapshot.builder()
                    .labels(labels.apply(item))
                    .value((double) value.applyAsLong(item))
                    .build()));
            all.metricSnapshot(counter.build());
        }
    }
}
