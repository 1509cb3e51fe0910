import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { context, metrics, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { onTestFinished } from "vitest";

class OnDemand extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

const plain = (value) => (value.arrayValue ? value.arrayValue.values.map(plain) : Object.values(value)[0]);

/** The real SDK as the global providers. Its spans go over OTLP to a collector on a loopback port. */
export async function sdk(settings = {}) {
  const bodies: string[] = [];
  const collector = createServer(async (request, response) => {
    bodies.push(Buffer.concat(await request.toArray()).toString());
    response.end("{}");
  });
  await once(collector.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(collector.address() as AddressInfo).port}/v1/traces`;

  const open = new Set<any>();
  const nothing = async () => {};
  const counter = {
    onStart: (span) => void open.add(span),
    onEnd: (span) => void open.delete(span),
    forceFlush: nothing,
    shutdown: nothing,
  };
  const spanProcessors = [counter, new BatchSpanProcessor(new OTLPTraceExporter({ url }))];
  const provider = new BasicTracerProvider({ spanProcessors, ...settings });
  const reader = new OnDemand();
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  trace.setGlobalTracerProvider(provider);
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onTestFinished(async () => {
    await provider.shutdown();
    for (const api of [context, trace, metrics]) api.disable();
    collector.closeAllConnections();
    collector.close();
  });

  /** As the collector got them. */
  async function spans(prefix = "") {
    await provider.forceFlush();
    const all = bodies.flatMap((body) =>
      JSON.parse(body).resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)),
    );
    return all
      .filter(({ name }) => name.startsWith(prefix))
      .map((span) => ({
        ...span,
        parent: all.find(({ spanId }) => spanId === span.parentSpanId)?.name,
        traceparent: `00-${span.traceId}-${span.spanId}-01`,
        failed: span.status.code === 2,
        attributes: Object.fromEntries(span.attributes.map(({ key, value }) => [key, plain(value)])),
      }));
  }

  async function metric(name) {
    const { scopeMetrics } = (await reader.collect()).resourceMetrics;
    const found = scopeMetrics.flatMap((scope) => scope.metrics).find(({ descriptor }) => descriptor.name === name);
    return (found?.dataPoints ?? []).map(({ attributes, value }: any) => ({
      ...value,
      attributes,
      unit: found?.descriptor.unit,
    }));
  }

  return {
    spans,
    metric,
    openSpans: () => [...open].map(({ name }) => name),
    exported: () => bodies.join(""),
  };
}
