package io.cufaultinj.plugin;

import io.cufaultinj.internal.Native;
import org.apache.spark.SparkEnv;

/** Keeps a rule from being set where it would never reach Spark's tasks. Not an API. */
public final class SparkGuard {
  private static final boolean SPARK_IS_PRESENT =
      SparkGuard.class.getResource("/org/apache/spark/SparkEnv.class") != null;

  private SparkGuard() {}

  /** Throws on the driver of a cluster that lacks the plugin. Does nothing without Spark. */
  public static void check() {
    if (SPARK_IS_PRESENT) {
      WithSpark.check();
    }
  }

  /** A class of its own, so that Spark's are loaded only where they exist. */
  private static final class WithSpark {
    static void check() {
      SparkEnv env = SparkEnv.get();
      if (env == null) {
        DriverSide.shutDownAbandoned();
        // spark-submit passes its settings as properties: the rule is meant for the context to come.
        Settings submitted = new Settings(key -> System.getProperty(key, ""));
        if (submitted.hasPlugin()) {
          Native.request("setRole", "role", "idle", "first", submitted.pluginIsFirst());
        }
        return;
      }
      Settings settings = new Settings(key -> env.conf().get(key, ""));
      if (settings.hasPlugin()) {
        return;
      }
      if (env.executorId().equals("driver") && !settings.isLocal()) {
        throw new IllegalStateException("this is the driver of a Spark cluster, and without the plugin no rule reaches"
            + " its executors: start Spark with --conf spark.plugins=" + Settings.PLUGIN);
      }
      // An earlier SparkContext in this process may have had the plugin.
      DriverSide.shutDownAbandoned();
      Native.request("setRole", "role", "standalone");
    }
  }
}
