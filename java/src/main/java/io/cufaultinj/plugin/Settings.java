package io.cufaultinj.plugin;

import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** What Spark's settings say about this plugin. Names no Spark class, so it loads without Spark. */
final class Settings {
  static final String PLUGIN = "io.cufaultinj.plugin.FaultInjectorPlugin";
  static final String CONFIG = "spark.cufaultinj.config";

  private final UnaryOperator<String> lookup;

  /** The lookup gives the empty string for a key that is not set. */
  Settings(UnaryOperator<String> lookup) {
    this.lookup = lookup;
  }

  String get(String key) {
    return lookup.apply(key);
  }

  boolean hasPlugin() {
    return plugins().contains(PLUGIN);
  }

  boolean pluginIsFirst() {
    return plugins().indexOf(PLUGIN) == 0;
  }

  /** Whether tasks run in the driver's process. Not so under local-cluster. */
  boolean isLocal() {
    String master = get("spark.master");
    return master.equals("local") || master.startsWith("local[");
  }

  private List<String> plugins() {
    return Arrays.stream((get("spark.plugins.defaultList") + "," + get("spark.plugins")).split(","))
        .map(String::trim)
        .filter(name -> !name.isEmpty())
        .collect(Collectors.toList());
  }
}
