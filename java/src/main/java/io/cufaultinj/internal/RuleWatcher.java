package io.cufaultinj.internal;

import io.cufaultinj.RuleCount;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;

/** Lets the test kit see rules whose counts a test would otherwise hide, by replacing them or by a reset. */
public interface RuleWatcher {
  /** The watchers, outermost first. */
  Deque<RuleWatcher> STACK = new ConcurrentLinkedDeque<>();

  /** A rule has been set. */
  void ruleSet(RuleCount count);

  /** Any number of rules are about to change, or just have. */
  void readAll();

  /** A reset has dropped the label. */
  void relabel();
}
