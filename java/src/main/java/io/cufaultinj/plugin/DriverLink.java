package io.cufaultinj.plugin;

import java.io.IOException;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.spark.api.plugin.PluginContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An executor's line to the driver. A request waits for at most {@code spark.rpc.askTimeout}. */
final class DriverLink {
  private static final Logger LOG = LoggerFactory.getLogger(FaultInjectorPlugin.class);

  private final PluginContext context;
  private final AtomicReference<String> undelivered = new AtomicReference<>();
  private volatile String lastLogged;

  DriverLink(PluginContext context) {
    this.context = context;
  }

  String ask(Message kind, String body) throws IOException {
    // A killed task is interrupted, and still has counts to report.
    boolean interrupted = Thread.interrupted();
    try {
      for (String request = kind.with(body); ; ) {
        try {
          return (String) context.ask(request);
        } catch (InterruptedException e) {
          interrupted = true;
          // It is on its way, and would count twice if it were sent again.
          if (kind == Message.REPORT) {
            request = Message.PING.with("");
          }
        } catch (Exception e) {
          throw new IOException("the driver did not answer: " + e, e);
        }
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** Logs the reason here, and tells the driver: now, or at {@link #resend} if it cannot be reached. */
  void complain(Message kind, String reason) {
    if (!reason.equals(lastLogged)) {
      LOG.error(reason);
      lastLogged = reason;
    }
    try {
      ask(kind, context.executorID() + " " + reason);
    } catch (IOException e) {
      undelivered.compareAndSet(null, reason);
    }
  }

  /** Logs what went wrong for want of the driver, which learns of it at {@link #resend}. */
  void unreachable(String consequence, IOException cause) {
    String reason = consequence + ", because " + cause.getMessage();
    LOG.error(reason);
    undelivered.compareAndSet(null, reason);
  }

  void resend() {
    String reason = undelivered.getAndSet(null);
    if (reason != null) {
      complain(Message.FAILURE_IF_RULES, reason);
    }
  }
}
