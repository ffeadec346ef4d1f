package io.cufaultinj.testing;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.RuleCount;
import io.cufaultinj.internal.Json;
import io.cufaultinj.internal.Native;
import io.cufaultinj.internal.RuleWatcher;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * The last known counts of every rule that was set while it watched. It only peeks, which leaves a Spark
 * executor's failure to be thrown by a real read.
 */
final class RuleLedger implements RuleWatcher {
  private final Map<Long, RuleCount> byId = new LinkedHashMap<>();
  private final Map<String, Long> latestIds = new HashMap<>();
  private final Set<Long> ignored = new HashSet<>();
  private final Consumer<RuleCount> onChange;
  private final String label;

  RuleLedger(String label, Consumer<RuleCount> onChange) {
    this.label = label;
    this.onChange = onChange;
  }

  /** Returns the latest setting of each name. */
  static List<RuleCount> current() {
    Object rules = Json.object(Native.request("counts", "peek", true)).get("rules");
    return Json.array(rules).stream().map(RuleLedger::typed).collect(Collectors.toList());
  }

  /** Returns the failure for those of these rules that had to fire and did not, or null. */
  static String neverFired(Collection<RuleCount> counts) {
    String message = counts.stream()
        .filter(count -> count.mustFire() && count.injected() == 0)
        .map(count -> "rule \"" + count.name() + "\" never fired (" + count.matched() + " matches)")
        .collect(Collectors.joining("; "));
    return message.isEmpty() ? null : message + ". If that is allowed, give it mayNotFire.";
  }

  @Override
  public synchronized void ruleSet(RuleCount count) {
    record(count);
  }

  @Override
  public synchronized void readAll() {
    current().forEach(this::record);
  }

  @Override
  public void relabel() {
    FaultInjector.setLabel(label);
  }

  /** Starts to label events and to watch, until it is taken off the stack. */
  void start() {
    relabel();
    STACK.add(this);
  }

  /** Leaves these rules to whoever set them. */
  synchronized void ignore(Collection<RuleCount> counts) {
    for (RuleCount count : counts) {
      ignored.add(count.id());
      byId.remove(count.id());
    }
  }

  synchronized List<RuleCount> counts() {
    return new ArrayList<>(byId.values());
  }

  private void record(RuleCount count) {
    Long before = latestIds.put(count.name(), count.id());
    if (before != null && before != count.id()) {
      try {
        keep(typed(Native.request("count", "name", count.name(), "id", before, "peek", true)));
      } catch (IllegalArgumentException dropped) {
        // By a reset, just before which it was read.
      }
    }
    keep(count);
  }

  private void keep(RuleCount count) {
    if (!ignored.contains(count.id()) && !count.equals(byId.put(count.id(), count))) {
      onChange.accept(count);
    }
  }

  private static RuleCount typed(Object parsed) {
    return RuleCount.fromJson(Json.write(parsed));
  }
}
