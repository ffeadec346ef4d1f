package io.cufaultinj.sparktests;

import io.cufaultinj.fixture.Cuda;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function0;

/** Jobs whose tasks call CUDA. They use nothing of the injector, so they run without its jar too. */
final class Jobs {
  static final long MIB = 1 << 20;
  static final int OUT_OF_MEMORY = 2;
  static final String FATAL = "fatal CUDA error";

  private Jobs() {}

  static List<Outcome> run(JavaSparkContext spark, int tasks, Function0<Integer> body) {
    return spark.parallelize(Collections.nCopies(tasks, 0), tasks).map(row -> new Outcome(body.call())).collect();
  }

  static List<Integer> statuses(JavaSparkContext spark, int tasks, Function0<Integer> body) {
    return run(spark, tasks, body).stream().map(Outcome::status).collect(Collectors.toList());
  }

  /** One allocation in each task: its status, by partition. */
  static List<Integer> allocate(JavaSparkContext spark, int tasks) {
    return statuses(spark, tasks, () -> Cuda.allocate(MIB));
  }

  /** By partition, how many of a task's allocations failed. */
  static List<Integer> failures(JavaSparkContext spark, int tasks, int allocations) {
    return statuses(spark, tasks, () -> failuresAmong(allocations));
  }

  static List<Outcome> empty(JavaSparkContext spark, int tasks) {
    return run(spark, tasks, () -> 0);
  }

  /** How many of this many allocations fail. */
  static int failuresAmong(int allocations) {
    int failures = 0;
    for (int i = 0; i < allocations; i++) {
      failures += Cuda.allocate(MIB) == 0 ? 0 : 1;
    }
    return failures;
  }

  /** An allocation that fails its task, and as in cuDF is fatal if the error does not go away. */
  static int allocateOrThrow() {
    int status = Cuda.allocate(MIB);
    if (status != 0) {
      Cuda.lastError();
      throw new IllegalStateException((Cuda.sync() == status ? FATAL : "CUDA error") + " " + status);
    }
    return status;
  }
}
