import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.fixture.Cuda;
import java.util.ArrayList;
import java.util.List;

/** Times what taking and matching a Java stack adds to a CUDA call. Prints a Markdown table. */
public final class Bench {
  private static final int FRAMES = 50;
  private static final long SAMPLING_NANOS = 1_000_000_000;

  private Bench() {}

  public static void main(String[] args) {
    FaultRule rule = FaultRule.on("cudaDeviceSynchronize").percent(0).name("timed");
    FaultInjector.setRule(rule);
    long plain = beneath(FRAMES);
    FaultInjector.setRule(rule.caller("com.example.Absent.run"));
    System.out.println("| Nanoseconds | Adds |\n|---|---:|");
    System.out.printf("| `caller`, under %d Java frames | %,d |%n", FRAMES, beneath(FRAMES) - plain);
  }

  private static long beneath(int frames) {
    // This method's last frame, main, medianNanos and the native method make four.
    return frames > 4 ? beneath(frames - 1) : medianNanos();
  }

  private static long medianNanos() {
    List<Long> nanos = new ArrayList<>();
    long end = System.nanoTime() + SAMPLING_NANOS;
    while (System.nanoTime() < end) {
      long start = System.nanoTime();
      Cuda.sync();
      nanos.add(System.nanoTime() - start);
    }
    nanos.sort(null);
    return nanos.get(nanos.size() / 2);
  }
}
