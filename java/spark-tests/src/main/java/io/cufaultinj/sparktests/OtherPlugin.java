package io.cufaultinj.sparktests;

import io.cufaultinj.fixture.Cuda;
import java.io.IOException;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.Semaphore;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;

/** Behaves as the RAPIDS Accelerator does: it starts CUDA with the executor, and exits with 20 on a fatal error. */
public final class OtherPlugin implements SparkPlugin {
  /** On the driver: ends {@link #jamDriver}. */
  static final Semaphore UNJAM = new Semaphore(0);
  /** With this setting, the driver's side fails to start. */
  static final String REFUSE = "spark.otherPlugin.refuse";

  private static volatile PluginContext executor;
  private static volatile int startupStatus;
  private static volatile boolean exiting;

  static int startupStatus() {
    return startupStatus;
  }

  /** From a task: occupies the one thread on which the driver answers all plugins. */
  static void jamDriver() throws IOException {
    executor.send("jam");
  }

  @Override
  public DriverPlugin driverPlugin() {
    return new DriverPlugin() {
      @Override
      public Map<String, String> init(SparkContext spark, PluginContext context) {
        if (context.conf().contains(REFUSE)) {
          throw new IllegalStateException(REFUSE);
        }
        return Collections.emptyMap();
      }

      @Override
      public Object receive(Object message) {
        UNJAM.acquireUninterruptibly();
        return null;
      }
    };
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return new ExecutorPlugin() {
      @Override
      public void init(PluginContext context, Map<String, String> extraConf) {
        executor = context;
        startupStatus = Cuda.allocate(Jobs.MIB);
      }

      @Override
      public void onTaskFailed(TaskFailedReason reason) {
        if (reason.toErrorString().contains(Jobs.FATAL)) {
          exiting = true;
          System.exit(20);
        }
      }

      @Override
      public void shutdown() {
        // With a dead context it may never get through its own clean-up, so later plugins cannot rely on theirs.
        if (exiting) {
          Runtime.getRuntime().halt(20);
        }
      }
    };
  }
}
