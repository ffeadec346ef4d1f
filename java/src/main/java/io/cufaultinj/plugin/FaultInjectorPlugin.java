package io.cufaultinj.plugin;

import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/**
 * Makes {@link io.cufaultinj.FaultInjector} on the driver act on the whole Spark application.
 *
 * <pre>
 * --jars cufaultinj.jar --conf spark.plugins=io.cufaultinj.plugin.FaultInjectorPlugin
 * </pre>
 *
 * <p>{@code spark.cufaultinj.config} may name a config file, which the driver reads.
 */
public final class FaultInjectorPlugin implements SparkPlugin {
  /** Called by Spark. */
  public FaultInjectorPlugin() {}

  @Override
  public DriverPlugin driverPlugin() {
    return new DriverSide();
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return new ExecutorSide();
  }
}
