import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.RuleHandle;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Fails the third of four allocations. With {@code --probe}, only says by its status whether that can work here. */
public final class Demo {
  private Demo() {}

  /** Makes the first device current and returns its name, or null if there is none. */
  private static native String openDevice();

  /** Allocates and frees device memory, and returns CUDA's status. */
  private static native int allocate(long bytes);

  public static void main(String[] args) {
    System.loadLibrary("demo");
    String device = openDevice();
    if (device == null) {
      fail("There is no GPU here.");
    }
    if (Arrays.asList(args).contains("--probe")) {
      probe();
      return;
    }
    System.out.println("Device: " + device);

    FaultRule rule = FaultRule.on("@alloc").error("cudaErrorMemoryAllocation").skip(2).times(1);
    System.out.println("Rule: " + rule);
    try (RuleHandle oom = FaultInjector.setRule(rule)) {
      List<Integer> statuses = new ArrayList<>();
      for (int i = 1; i <= 4; i++) {
        int status = allocate(1 << 20);
        System.out.println("Allocation " + i + " returned " + status + (status == 2 ? " (out of memory)" : ""));
        statuses.add(status);
      }
      System.out.println("Injected " + oom.injected() + " fault in " + oom.matched() + " matching calls.");
      if (!statuses.equals(Arrays.asList(0, 0, 2, 0)) || oom.injected() != 1) {
        fail("The third allocation, and no other, should have failed.");
      }
    }
  }

  private static void probe() {
    try {
      FaultInjector.setRule(FaultRule.on("@alloc").percent(0)).close();
    } catch (IllegalStateException e) {
      fail("There is a GPU here, but " + e.getMessage());
    }
  }

  private static void fail(String why) {
    System.err.println(why);
    System.exit(1);
  }
}
