import io.cufaultinj.fixture.Cuda;
import io.cufaultinj.testing.FaultSweep;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Times a run of a sweep whose body does next to nothing, planning and reports included. */
public final class SweepBench {
  private static final int SWEEPS = 3;
  private static int runs;

  private SweepBench() {}

  private static double millisOfARun(Object value) {
    runs = 0;
    long start = System.nanoTime();
    for (int i = 0; i < SWEEPS; i++) {
      FaultSweep.create().run(() -> {
        runs++;
        Cuda.allocate(256);
        return value;
      });
    }
    return (System.nanoTime() - start) / 1e6 / runs;
  }

  private static void row(String label, Object value) {
    millisOfARun(value); // warms the JIT up
    System.out.printf("| %s | %.1f |%n", label, millisOfARun(value));
  }

  public static void main(String[] args) throws IOException {
    Path reports = Files.createTempDirectory("sweep-bench");
    System.setProperty("cufaultinj.sweep.reports", reports.toString());
    System.out.println("| Sweeps in a JVM | Milliseconds |\n|---|---:|");
    row("A run that returns a number", 0);
    row("An array of a million floats", new float[1_000_000]);
    row("A list of 30,000 rows of three", IntStream.range(0, 30_000)
        .mapToObj(n -> Arrays.<Object>asList(n, n / 7.0, "text")).collect(Collectors.toList()));
    for (String name : reports.toFile().list()) {
      Files.delete(reports.resolve(name));
    }
    Files.delete(reports);
  }
}
