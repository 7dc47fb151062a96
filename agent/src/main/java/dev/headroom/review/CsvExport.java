package dev.headroom.review;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headroom.support.Text;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.util.Optional;

/** One row for each step and device. */
public final class CsvExport implements Export {
    private static final String HEADER =
            "kind,step,time_us,thread,device,allocated,reserved,peak,retained,stranded,retries,failures,capacity,outside,"
                    + "rss,host_limit,heap,direct,arrays,managers\r\n";

    private final Writer out;

    public CsvExport(OutputStream target) throws IOException {
        out = new BufferedWriter(new OutputStreamWriter(target, UTF_8));
        out.write(HEADER);
    }

    @Override
    public void write(TraceRecord record) throws IOException {
        if (record instanceof Step step) {
            HostMemory host = step.host();
            for (DeviceMemory device : step.devices()) {
                out.write(step.kind() + "," + step.step() + "," + step.time() + "," + text(step.thread()) + ","
                        + text(device.name()));
                for (long figure : new long[] {
                    device.allocated(),
                    device.reserved(),
                    device.peak(),
                    device.retained(),
                    device.stranded(),
                    device.retries(),
                    device.failures(),
                    device.capacity(),
                    device.outside(),
                    host.rss(),
                    host.limit(),
                    host.heap(),
                    host.direct(),
                    step.arrays(),
                    step.managers()
                }) {
                    out.write("," + figure);
                }
                out.write("\r\n");
            }
        }
    }

    /** A spreadsheet runs a cell that starts like a formula, even a quoted one, unless an apostrophe leads it. */
    private static String text(String name) {
        String line = Text.oneLine(name);
        String cell = !line.isBlank() && "=+-@".indexOf(line.strip().charAt(0)) >= 0 ? "'" + line : line;
        return cell.contains(",") || cell.contains(";") || cell.contains("\"")
                ? '"' + cell.replace("\"", "\"\"") + '"'
                : cell;
    }

    @Override
    public Optional<String> finish() throws IOException {
        out.flush();
        return Optional.empty();
    }
}
