package io.cufaultinj.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.cufaultinj.FaultEvent;
import io.cufaultinj.RuleCount;
import io.cufaultinj.internal.Json;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** How a {@link ChildJvm} ended. */
public final class ChildResult {
  private static final int EVENTS_KEPT = 1000;

  private final int exitStatus;
  private final String output;
  private final Throwable exception;
  /** Every setting of every rule, by id, which is the order they were set in. */
  private final Map<Long, RuleCount> settings = new TreeMap<>();
  private final Deque<FaultEvent> events = new ArrayDeque<>();

  ChildResult(int exitStatus, ChildFiles files, ClassLoader loader) throws IOException, ClassNotFoundException {
    this.exitStatus = exitStatus;
    output = new String(Files.readAllBytes(files.output), UTF_8);
    exception = Files.exists(files.exception) ? (Throwable) Serial.read(files.exception, loader) : null;
    forEachLine(files.counts, line -> keep(RuleCount.fromJson(line)));
    Map<String, LongSummaryStatistics> firedMatches = new LinkedHashMap<>();
    forEachLine(files.events, line -> {
      FaultEvent event = FaultEvent.fromJson(line);
      firedMatches.computeIfAbsent(event.rule(), name -> new LongSummaryStatistics()).accept(event.n());
      events.add(event);
      if (events.size() > EVENTS_KEPT) {
        events.remove();
      }
    });
    if (!Files.exists(files.countsAreFinal)) {
      firedMatches.forEach(this::catchUp);
    }
  }

  /** Returns 0 if the body returned, 1 if it threw, what it gave {@code System.exit}, or 128 plus a signal. */
  public int exitStatus() {
    return exitStatus;
  }

  /** Returns what the body threw. If that is not serialisable, a RuntimeException has its text and stack. */
  public Optional<Throwable> exception() {
    return Optional.ofNullable(exception);
  }

  /** Returns the child's standard output and standard error, merged. */
  public String output() {
    return output;
  }

  /** Returns the counts of the latest rule of each name. After a kill or a halt, {@code matched} may be too low. */
  public Map<String, RuleCount> counts() {
    Map<String, RuleCount> counts = new LinkedHashMap<>();
    settings.values().forEach(count -> counts.put(count.name(), count));
    return counts;
  }

  /** Returns how many faults were injected in the child. */
  public long injectionCount() {
    return settings.values().stream().mapToLong(RuleCount::injected).sum();
  }

  /** Returns how many faults the latest rule of this name injected. An unknown name is an error. */
  public long injectionCount(String name) {
    RuleCount count = counts().get(name);
    if (count == null) {
      throw new IllegalArgumentException("the child had no rule \"" + name + "\", only " + counts().keySet());
    }
    return count.injected();
  }

  /** Returns the child's latest 1,000 injections, oldest first. */
  public List<FaultEvent> events() {
    return new ArrayList<>(events);
  }

  /** Returns the status, counts and output, to serve as an assertion's message. */
  @Override
  public String toString() {
    return "The child JVM ended with status " + exitStatus + " and counts " + settings.values() + ". Its output:\n"
        + output;
  }

  Collection<RuleCount> settings() {
    return settings.values();
  }

  private void keep(RuleCount count) {
    settings.put(count.id(), count);
  }

  /** Credits a name's latest setting with the injections that the child had no chance to count. */
  private void catchUp(String name, LongSummaryStatistics matches) {
    RuleCount known = counts().get(name);
    long counted = settings.values().stream().filter(c -> c.name().equals(name)).mapToLong(RuleCount::injected).sum();
    if (matches.getCount() <= counted) {
      return;
    }
    // A rule from C or from a reload is known by its events alone, and gets an id that no other has.
    Map<String, Object> count = new LinkedHashMap<>();
    count.put("name", name);
    count.put("id", known == null ? -1L - settings.size() : known.id());
    count.put("matched", Math.max(matches.getMax(), known == null ? 0 : known.matched()));
    count.put("injected", matches.getCount() - counted + (known == null ? 0 : known.injected()));
    count.put("active", known == null || known.active());
    count.put("mustFire", known == null || known.mustFire());
    keep(RuleCount.fromJson(Json.write(count)));
  }

  private static void forEachLine(Path file, Consumer<String> action) throws IOException {
    try (Stream<String> lines = Files.lines(file)) {
      lines.forEach(action);
    }
  }
}
