package io.cufaultinj.internal;

import io.cufaultinj.RuleCount;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.function.Consumer;

/** Lets the test kit see rules whose counts a test would otherwise hide, by replacing them or by a reset. */
public interface RuleWatcher {
  /** The watchers, innermost first. A new rule belongs to the innermost. */
  Deque<RuleWatcher> STACK = new ConcurrentLinkedDeque<>();

  /** A rule has been set. */
  void ruleSet(RuleCount count);

  /** Any number of rules are about to change, or just have. */
  void readAll();

  /** A reset has dropped the label. */
  void relabel();

  /** Tells the innermost watcher, if there is one. */
  static void tell(Consumer<RuleWatcher> news) {
    RuleWatcher innermost = STACK.peek();
    if (innermost != null) {
      news.accept(innermost);
    }
  }
}
