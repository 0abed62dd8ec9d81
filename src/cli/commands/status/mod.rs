mod fleet;
mod glance;

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tokio::time::sleep;

use crate::{
    cli::{
        cluster::{ClusterArgs, Live, fleet::FleetArgs},
        terminal::{Exit, Format, Output, print, printable, write},
        view::{
            StatusReport,
            check::{self, Checked},
            draw,
        },
    },
    observe::{Changes, Source},
};

/// Between two reads of a cluster that keeps changing.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Args)]
pub struct StatusArgs {
    /// Keep running, and show each change
    #[arg(short, long, conflicts_with = "fleet")]
    watch: bool,
    /// Exit with 6 unless all is well
    #[arg(long, conflicts_with = "watch")]
    check: bool,
    #[command(flatten)]
    fleet: FleetArgs,
    /// How long the contexts have to answer
    #[arg(long, value_name = "DURATION", default_value = "10s", requires = "fleet")]
    timeout: quorate_api::Duration,
    #[command(flatten)]
    output: Output,
}

pub async fn status(args: StatusArgs, cluster: &ClusterArgs) -> Result<Exit> {
    if let Some(contexts) = args.fleet.contexts(cluster)? {
        return fleet::status(contexts, args.timeout.as_delta().to_std()?, args.check, args.output).await;
    }
    let live = Live::connect(cluster).await?;
    let checked = check::status(&live.read_state().await?);
    if args.watch {
        return keep_showing(checked, args.output, &live).await;
    }
    print(&render(&checked, args.output)?)?;
    Ok(checked.exit(args.check))
}

fn render(checked: &Checked<StatusReport>, output: Output) -> Result<String> {
    output.render(checked, |screen| draw::status(screen, &checked.report))
}

/// The watches only say when to read again, so that each screen is one consistent state.
async fn keep_showing(first: Checked<StatusReport>, output: Output, live: &Live) -> Result<Exit> {
    let listings = live.listings().await;
    let queries =
        Source::ALL.iter().filter_map(|source| source.query(&live.scope, &listings)).chain([live.lease()]);
    let changes = Changes::of(&live.client, queries);
    let (mut latest, mut shown) = (Ok::<_, anyhow::Error>(first), String::new());
    loop {
        let (text, is_error) = match latest {
            Ok(checked) => (render(&checked, output)?, false),
            // API servers come and go while masters are replaced.
            Err(error) => (format!("{} Trying again.\n", printable(&format!("{error:#}"))), true),
        };
        if text != shown {
            let lead = match output.format {
                Some(Format::Json) => String::new(),
                Some(Format::Yaml) => "---\n".into(),
                None if output.can_redraw() => CLEAR_SCREEN.into(),
                None => format!("--- {}\n", chrono::Utc::now().format("%F %T UTC")),
            };
            if is_error && output.format.is_some() {
                output.show(&text)?;
            } else if !write(std::io::stdout(), &(lead + &text))? {
                return Ok(Exit::Done);
            }
            shown = text;
        }
        changes.next().await;
        sleep(SHORTEST_PAUSE).await;
        latest = live.read_state().await.map(|state| check::status(&state));
    }
}
