//! One transaction in which a controller states all that it holds and wants, and learns the same of the others.
//!
//! Its rows are replaced whole, so none can be left behind, and an exchange whose outcome was lost is simply made again.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tokio_postgres::Transaction;

use super::Layout;
use crate::postgres::{Error, Postgres, Session};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// `sem/namespace/key` or `mtx/namespace/name`.
    pub lock: String,
    pub holder: String,
    pub state: RowState,
    pub priority: i32,
    /// Of the workflow, in seconds since 1970.
    pub created: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowState {
    Held,
    Waiting,
    /// To be held if there is room for all the rows of this bid, behind the others' waiters unless it overtakes them.
    Bid {
        number: usize,
        overtakes: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    pub layout: Layout,
    pub controller: String,
    /// The waiters of a controller that has been silent for so many seconds do not count. Its holders do.
    pub inactive_after: u32,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The numbers of the bids whose rows are now held.
    pub won: BTreeSet<usize>,
    /// For the locks of its rows, but for semaphores that have none.
    pub limits: BTreeMap<String, usize>,
    /// The others' rows for those locks, each with its controller.
    pub others: BTreeMap<String, Vec<(String, Row)>>,
}

impl Exchange {
    pub async fn make(&self, postgres: &Postgres) -> Result<Outcome, Error> {
        let work = |mut db: Session| async move {
            let transaction = db.transaction().await?;
            self.layout.create(&transaction).await?;
            // A controller that is paused half-way must not keep the others out for long.
            let begin = format!(
                "set local idle_in_transaction_session_timeout = '15s'; set local lock_timeout = '20s';
                 lock table {} in share row exclusive mode",
                self.layout.state.0
            );
            transaction.batch_execute(&begin).await?;
            let (mut outcome, latched) = self.read(&transaction).await?;
            outcome.won = self.judge(&outcome, &latched);
            self.write(&transaction, &outcome.won).await?;
            transaction.commit().await?;
            Ok(outcome)
        };
        postgres.run(work).await
    }

    /// Also returns the locks that a controller of Argo's is deciding on.
    async fn read(&self, transaction: &Transaction<'_>) -> Result<(Outcome, BTreeSet<String>), Error> {
        let [limits, state, heartbeats, latches] = self.layout.names();
        let locks = Vec::from_iter(self.rows.iter().map(|row| row.lock.as_str()).collect::<BTreeSet<_>>());
        let mut outcome = Outcome::default();
        outcome.limits.extend(locks.iter().filter(|lock| lock.starts_with("mtx/")).map(|&lock| (lock.to_owned(), 1)));
        let query =
            format!("select 'sem/' || name, coalesce(sizelimit, 0) from {limits} where 'sem/' || name = any($1)");
        for row in transaction.query(&query, &[&locks]).await? {
            outcome.limits.insert(row.try_get(0)?, usize::try_from(row.try_get::<_, i32>(1)?).unwrap_or(0));
        }

        let recent = format!("time > now() at time zone 'utc' - interval '{} s'", self.inactive_after);
        let query = format!(
            "select controller, name, workflowkey, coalesce(held, false), coalesce(priority, 0),
                 coalesce(floor(extract(epoch from time)), 0)::bigint
             from {state} where name = any($1) and controller <> $2
                 and (held or controller in (select controller from {heartbeats} where {recent}))
             order by 3, 1"
        );
        for row in transaction.query(&query, &[&locks, &self.controller]).await? {
            let state = if row.try_get(3)? { RowState::Held } else { RowState::Waiting };
            let (lock, holder): (String, _) = (row.try_get(1)?, row.try_get(2)?);
            let other = Row { lock: lock.clone(), holder, state, priority: row.try_get(4)?, created: row.try_get(5)? };
            outcome.others.entry(lock).or_default().push((row.try_get(0)?, other));
        }

        let query = format!("select name from {latches} where controller <> $1 and {recent}");
        let latched = transaction.query(&query, &[&self.controller]).await?;
        Ok((outcome, latched.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?))
    }

    fn judge(&self, known: &Outcome, latched: &BTreeSet<String>) -> BTreeSet<usize> {
        let (mut held, mut bids) = (BTreeMap::<&str, usize>::new(), BTreeMap::<usize, Vec<(&Row, bool)>>::new());
        for row in &self.rows {
            match row.state {
                RowState::Held => *held.entry(&row.lock).or_default() += 1,
                RowState::Bid { number, overtakes } => bids.entry(number).or_default().push((row, overtakes)),
                RowState::Waiting => {}
            }
        }
        bids.retain(|_, rows| {
            let fits = rows.iter().all(|&(row, overtakes)| {
                let own_place = (Reverse(row.priority), row.created, &self.controller);
                let others = known.others.get(&row.lock).into_iter().flatten().filter(|(controller, other)| {
                    let is_ahead = (Reverse(other.priority), other.created, controller) < own_place;
                    other.state == RowState::Held || (is_ahead && !overtakes)
                });
                let taken = others.count() + held.get(row.lock.as_str()).unwrap_or(&0);
                !latched.contains(&row.lock) && known.limits.get(&row.lock).is_some_and(|&limit| taken < limit)
            });
            rows.iter().filter(|_| fits).for_each(|(row, _)| *held.entry(&row.lock).or_default() += 1);
            fits
        });
        bids.into_keys().collect()
    }

    async fn write(&self, transaction: &Transaction<'_>, won: &BTreeSet<usize>) -> Result<(), Error> {
        let [_, state, heartbeats, _] = self.layout.names();
        let is_held = |row: &Row| match row.state {
            RowState::Bid { number, .. } => won.contains(&number),
            state => state == RowState::Held,
        };
        let locks: Vec<_> = self.rows.iter().map(|row| &row.lock).collect();
        let holders: Vec<_> = self.rows.iter().map(|row| &row.holder).collect();
        let held: Vec<_> = self.rows.iter().map(is_held).collect();
        let (priorities, times): (Vec<_>, Vec<_>) = self.rows.iter().map(|row| (row.priority, row.created)).unzip();
        let statement = format!(
            "with stated as (
                 select name, workflowkey, held, priority, to_timestamp(created) at time zone 'utc' as time
                 from unnest($2::text[], $3::text[], $4::bool[], $5::int[], $6::bigint[])
                     as given (name, workflowkey, held, priority, created)
             ), gone as (
                 delete from {state} as old where controller = $1::text and not exists
                     (select from stated where (stated.name, stated.workflowkey) = (old.name, old.workflowkey))
             ), beat as (
                 insert into {heartbeats} (controller, time) values ($1::text, now() at time zone 'utc')
                 on conflict (controller) do update set time = excluded.time
             )
             insert into {state} (name, workflowkey, controller, held, priority, time)
             select name, workflowkey, $1::text, held, priority, time from (
                 select * from stated except
                 select name, workflowkey, held, priority, time from {state} where controller = $1::text
             ) as changed
             on conflict (name, workflowkey, controller)
             do update set held = excluded.held, priority = excluded.priority, time = excluded.time"
        );
        transaction.execute(&statement, &[&self.controller, &locks, &holders, &held, &priorities, &times]).await?;
        Ok(())
    }
}
