package io.cufaultinj.internal;

import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * What a SparkContext's config file has set. Suites share a context that their first test starts, so while it runs
 * the test kit leaves these alone: later tests would otherwise run without them.
 */
public final class ContextConfig {
  private static final ContextConfig NONE = new ContextConfig(Collections.emptySet(), null);

  private static ContextConfig latest = NONE;
  private static volatile ContextConfig running = NONE;

  public final Set<Long> ruleIds;
  /** Null if the file did not change it. */
  public final Long memoryLimit;

  private ContextConfig(Set<Long> ruleIds, Long memoryLimit) {
    this.ruleIds = ruleIds;
    this.memoryLimit = memoryLimit;
  }

  /** Returns the running context's, which is empty if there is none. */
  public static ContextConfig running() {
    return running;
  }

  /** Loads the file of a context that is starting. */
  public static synchronized void start(String path) {
    // What an earlier context's file set stays as it is if this file says the same.
    Set<Long> others = activeIds();
    others.removeAll(latest.ruleIds);
    Long before = limitInForce().orElse(null);
    SparkGuard.check();
    Native.request("loadConfig", "path", path);
    Set<Long> own = activeIds();
    own.removeAll(others);
    latest = new ContextConfig(own, limitInForce()
        .filter(limit -> !limit.equals(before) || limit.equals(latest.memoryLimit)).orElse(null));
    running = latest;
  }

  /** The context has stopped. */
  public static void stop() {
    running = NONE;
  }

  private static Optional<Long> limitInForce() {
    Map<String, Object> usage = Json.object(Json.object(Native.request("status")).get("memoryLimit"));
    return Optional.ofNullable(usage).map(it -> (Long) it.get("limit"));
  }

  private static Set<Long> activeIds() {
    Map<String, Object> counts = Json.object(Native.request("counts", "peek", true));
    return Json.array(counts.get("rules")).stream().map(Json::object)
        .filter(rule -> (Boolean) rule.get("active"))
        .map(rule -> (Long) rule.get("id"))
        .collect(Collectors.toSet());
  }
}
