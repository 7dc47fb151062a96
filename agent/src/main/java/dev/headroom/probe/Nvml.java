package dev.headroom.probe;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.bytedeco.cuda.global.nvml;
import org.bytedeco.cuda.nvml.nvmlDevice_st;
import org.bytedeco.cuda.nvml.nvmlMemory_t;

/** NVML through the JavaCPP presets. It creates no CUDA context. For one thread, and not a training one: it is slow. */
final class Nvml {
    private static final List<String> FUNCTIONS = List.of(
            "nvmlInit_v2",
            "nvmlDeviceGetCount_v2",
            "nvmlDeviceGetHandleByIndex_v2",
            "nvmlDeviceGetUUID",
            "nvmlDeviceGetMemoryInfo");

    private static final boolean WINDOWS = System.getProperty("os.name").startsWith("Windows");

    private static boolean loaded;

    private final List<Card> cards = new ArrayList<>();
    private final Map<String, nvmlDevice_st> handles = new HashMap<>();
    private final nvmlMemory_t memory = new nvmlMemory_t();

    private Nvml() throws IOException {
        check(nvml.nvmlInit_v2());
        int[] count = {0};
        check(nvml.nvmlDeviceGetCount_v2(count));
        for (int i = 0; i < count[0]; i++) {
            nvmlDevice_st handle = new nvmlDevice_st();
            byte[] uuid = new byte[nvml.NVML_DEVICE_UUID_V2_BUFFER_SIZE];
            // A container may be denied the other cards.
            if (nvml.nvmlDeviceGetHandleByIndex_v2(i, handle) == nvml.NVML_SUCCESS
                    && nvml.nvmlDeviceGetUUID(handle, uuid, uuid.length) == nvml.NVML_SUCCESS
                    && nvml.nvmlDeviceGetMemoryInfo(handle, memory) == nvml.NVML_SUCCESS) {
                cards.add(new Card(text(uuid), memory.total()));
                handles.put(text(uuid), handle);
            }
        }
    }

    static synchronized Nvml open(NativeLibraries libraries) throws IOException {
        if (!loaded) {
            load(libraries);
            loaded = true;
        }
        return new Nvml();
    }

    private static void load(NativeLibraries libraries) throws IOException {
        // JavaCPP's own loader insists on libcudart, and shares its cache with the application's JavaCPP. Its pointers
        // call System.gc() near a limit. The build gives these properties a prefix that only this copy reads.
        System.setProperty("dev.headroom.javacpp.loadLibraries", "false");
        System.setProperty("dev.headroom.javacpp.noPointerGC", "true");
        System.setProperty("dev.headroom.javacpp.maxBytes", "0");
        System.setProperty("dev.headroom.javacpp.maxPhysicalBytes", "0");
        if (WINDOWS) {
            libraries.load("org/bytedeco/cuda/windows-x86_64/jninvml.dll");
            return;
        }
        for (String function : FUNCTIONS) {
            if (!has(function)) {
                throw new IOException(
                        NativeProbe.isLoaded()
                                ? "found no libnvidia-ml.so.1 with " + function
                                : "it needs Headroom's native library");
            }
        }
        libraries.load("org/bytedeco/cuda/" + NativeLibraries.platform() + "/libjninvml.so");
    }

    /** On Linux a call to a function that the driver lacks ends the process. Windows refuses to load the library. */
    private static boolean has(String function) {
        return WINDOWS || (NativeProbe.isLoaded() && NativeProbe.hasSymbol("libnvidia-ml.so.1", function, true));
    }

    private static void check(int status) throws IOException {
        if (status != nvml.NVML_SUCCESS) {
            throw new IOException("it returned error " + status);
        }
    }

    private static String text(byte[] bytes) {
        return new String(bytes, UTF_8).trim();
    }

    List<Card> cards() {
        return cards;
    }

    Map<String, String> versions() {
        byte[] driver = new byte[nvml.NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
        int[] cuda = {0};
        Map<String, String> versions = new HashMap<>();
        if (has("nvmlSystemGetDriverVersion")
                && nvml.nvmlSystemGetDriverVersion(driver, driver.length) == nvml.NVML_SUCCESS) {
            versions.put("driver", text(driver));
        }
        if (has("nvmlSystemGetCudaDriverVersion") && nvml.nvmlSystemGetCudaDriverVersion(cuda) == nvml.NVML_SUCCESS) {
            versions.put("driverCuda", cuda[0] / 1000 + "." + (cuda[0] % 1000 / 10));
        }
        return versions;
    }

    /** What all processes use, or -1. */
    long used(Card card) {
        return nvml.nvmlDeviceGetMemoryInfo(handles.get(card.uuid()), memory) == nvml.NVML_SUCCESS
                ? memory.total() - memory._free()
                : -1;
    }
}
