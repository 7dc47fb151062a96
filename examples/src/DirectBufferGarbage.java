import ai.djl.ndarray.NDManager;

/** Each array made from Java data takes a direct buffer, and this loop makes too little heap garbage to get them freed. */
public final class DirectBufferGarbage {
    public static void main(String[] args) {
        float[] frame = new float[3 * 720 * 720];
        try (NDManager manager = NDManager.newBaseManager()) {
            for (int i = 0; i < 100; i++) {
                try (NDManager scope = manager.newSubManager()) {
                    // Fix: copy each frame into one buffer from manager.allocateDirect().
                    scope.create(frame).mean();
                }
            }
        }
    }
}
