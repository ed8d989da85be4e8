package io.atlashook;

import io.openlineage.client.transports.Transport;
import io.openlineage.client.transports.TransportBuilder;
import io.openlineage.client.transports.TransportConfig;

/** Gives OpenLineage the transport type {@code atlas_hook}, which writes straight to the spool. */
public final class SpoolTransportBuilder implements TransportBuilder {
    @Override
    public String getType() {
        return "atlas_hook";
    }

    @Override
    public TransportConfig getConfig() {
        return new SpoolTransportConfig();
    }

    @Override
    public Transport build(TransportConfig config) {
        return new SpoolTransport((SpoolTransportConfig) config);
    }
}
